#include "bench/harness/report/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace kernelmark::bench {
namespace {

/// Whether the footer can be written after every row and then written over.
bool is_rewritable(std::FILE* file) {
  struct stat own {};
  struct stat messages {};
  if (fstat(fileno(file), &own) != 0 || !S_ISREG(own.st_mode)) return false;
  const bool shared_with_messages =
      fstat(STDERR_FILENO, &messages) == 0 && messages.st_dev == own.st_dev && messages.st_ino == own.st_ino;
  return !shared_with_messages && (fcntl(fileno(file), F_GETFL) & O_APPEND) == 0;
}

}  // namespace

std::string cannot_write(const std::string& name) {
  return fmt::format("cannot write {}: {}", name, std::strerror(errno));
}

Output::Output(const std::string& path, std::unique_ptr<Format> format, const Json& context)
    : name_(path.empty() ? "standard output" : path),
      format_(std::move(format)),
      file_(path.empty() ? stdout : std::fopen(path.c_str(), "w"), path.empty() ? std::fflush : std::fclose) {
  if (!file_) throw std::runtime_error(cannot_write(name_));
  rewritable_ = is_rewritable(file_.get());
  append(format_->header(context));
}

void Output::write(const Row& row) { append(format_->row(row)); }

void Output::finish() { put(format_->footer()); }

void Output::append(const std::string& text) {
  const std::string footer = rewritable_ ? format_->footer() : "";
  put(text + footer);
  if (!footer.empty() && !failure_ && std::fseek(file_.get(), -std::ssize(footer), SEEK_CUR) != 0) {
    failure_ = cannot_write(name_);
  }
}

void Output::put(const std::string& text) {
  if (failure_) return;
  const bool written = std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size();
  if (!written || std::fflush(file_.get()) != 0) failure_ = cannot_write(name_);
}

}  // namespace kernelmark::bench
