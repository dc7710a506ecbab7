#include "bench/tune/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>

namespace kernelmark::bench {
namespace {

namespace fs = std::filesystem;

/// An open file. Its errors speak of `name`.
class File {
 public:
  File(const fs::path& path, int flags, fs::path name)
      : name_(std::move(name)), descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    require(descriptor_ >= 0);
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  [[nodiscard]] int get() const { return descriptor_; }

  void require(bool success) const {
    if (!success) throw std::runtime_error(fmt::format("cannot write {}: {}", name_.string(), std::strerror(errno)));
  }

  /// Until it is closed. Some network file systems have no locks, and are served without.
  void lock() const {
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }

  [[nodiscard]] bool write_all(std::string_view text) const {
    for (ssize_t count = 0; !text.empty(); text.remove_prefix(count)) {
      if (count = write(descriptor_, text.data(), text.size()); count < 0) return false;
    }
    return true;
  }

  [[nodiscard]] struct stat status() const {
    struct stat status {};
    require(fstat(descriptor_, &status) == 0);
    return status;
  }

 private:
  fs::path name_;
  int descriptor_;
};

/// False if another update has replaced the file since it was opened.
bool is_still_at(const File& file, const fs::path& path) {
  struct stat now {};
  return stat(path.c_str(), &now) == 0 && now.st_ino == file.status().st_ino;
}

}  // namespace

void update_file(const fs::path& path, const std::function<std::string()>& make_text) {
  const File old(path, O_RDWR | O_CREAT, path);
  if (!S_ISREG(old.status().st_mode)) throw std::runtime_error("cannot write " + path.string() + ": not a plain file");
  old.lock();
  if (!is_still_at(old, path)) return update_file(path, make_text);

  const std::string text = make_text();
  const fs::path target = fs::canonical(path);
  const fs::path draft = target.parent_path() / fmt::format(".{}.{}", target.filename().string(), getpid());
  const File next(draft, O_WRONLY | O_CREAT | O_TRUNC, path);
  fchmod(next.get(), old.status().st_mode);
  if (next.write_all(text) && fsync(next.get()) == 0 && rename(draft.c_str(), target.c_str()) == 0) return;
  const int cause = errno;
  unlink(draft.c_str());
  errno = cause;
  next.require(false);
}

void append_lines(const fs::path& path, const std::string& header, const std::string& lines) {
  const File file(path, O_RDWR | O_CREAT | O_APPEND, path);
  file.lock();
  const off_t size = file.status().st_size;
  char last = '\n';
  file.require(size == 0 || pread(file.get(), &last, 1, size - 1) == 1);
  if (file.write_all((size == 0 ? header : last == '\n' ? "" : "\n") + lines)) return;
  const int cause = errno;
  std::error_code ignored;
  fs::resize_file(path, size, ignored);  // Half a line would spoil the table.
  errno = cause;
  file.require(false);
}

bool has_contents(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? error != std::errc::no_such_file_or_directory : size > 0;
}

}  // namespace kernelmark::bench
