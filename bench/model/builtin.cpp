#include "bench/model/builtin.h"

#include <fmt/format.h>

#include "bench/model/text.h"

namespace kernelmark::bench {

std::vector<std::string> builtin_names(std::string_view folder) {
  std::vector<std::string> names;
  for (const BuiltinFile& file : builtin_files()) {
    if (file.folder == folder) names.emplace_back(file.name);
  }
  return names;
}

std::optional<Node> builtin_document(std::string_view folder, std::string_view name) {
  for (const BuiltinFile& file : builtin_files()) {
    if (file.folder == folder && file.name == lowercase(name)) {
      return parse_document(file.text, fmt::format("built-in {}.yaml", file.name));
    }
  }
  return std::nullopt;
}

}  // namespace kernelmark::bench
