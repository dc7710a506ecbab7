// The files under configs/, compiled into the programs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bench/model/document.h"

namespace kernelmark::bench {

struct BuiltinFile {
  std::string_view folder;
  std::string_view name;  ///< Without ".yaml".
  std::string_view text;
};

/// Defined in a file that the build generates.
std::span<const BuiltinFile> builtin_files();

std::vector<std::string> builtin_names(std::string_view folder);

/// Names match in any case.
std::optional<Node> builtin_document(std::string_view folder, std::string_view name);

}  // namespace kernelmark::bench
