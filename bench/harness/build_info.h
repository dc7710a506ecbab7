// Defined in a file that the build generates.
#pragma once

#include <string>
#include <string_view>

namespace kernelmark::bench {

std::string_view kernelmark_version();

/// With "-dirty" where tracked files had changed; "unknown" outside a git checkout.
std::string_view git_commit();

/// What --version prints.
inline std::string version_line() {
  return "kernelmark " + std::string(kernelmark_version()) + " (" + std::string(git_commit()) + ")";
}

}  // namespace kernelmark::bench
