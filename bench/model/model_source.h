#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "bench/model/model.h"

namespace kernelmark::bench {

/// A model as the user names it: a built-in name, a YAML file, a config.json or the folder that holds one.
struct ModelSource {
  std::string name_or_path;
  std::string place;               ///< Where it was asked for, for messages.
  std::filesystem::path folder{};  ///< What a relative path starts from.
};

Model load_model(const ModelSource& source, std::vector<std::string>& warnings);

}  // namespace kernelmark::bench
