// Files that several programs may write at once, and that a crash must not damage.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace kernelmark::bench {

/// Replaces the file by what `make_text()` returns, in one step. That may read the file: no other update of it runs
/// meanwhile. Links are followed, and the mode is kept. Throws if it cannot write.
void update_file(const std::filesystem::path& path, const std::function<std::string()>& make_text);

/// Appends whole lines, after `header` if the file is new or empty. Throws if it cannot write.
void append_lines(const std::filesystem::path& path, const std::string& header, const std::string& lines);

/// False for a file that is missing or empty, which holds nothing to read or to lose.
bool has_contents(const std::filesystem::path& path);

}  // namespace kernelmark::bench
