#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/model/model.h"
#include "bench/model/model_reader.h"

namespace kernelmark::bench {

/// A model as the user names it: a built-in name, a YAML file, a config.json, the folder that holds one, or an
/// Org/Name in the local Hugging Face cache.
struct ModelSource {
  std::string name_or_path;
  std::string place;               ///< Where it was asked for, for messages.
  std::filesystem::path folder{};  ///< What a relative path starts from.
};

/// The file that load_model() would read. Nothing for a built-in model, or one that does not exist.
std::optional<std::filesystem::path> model_file(const ModelSource& source);

Model load_model(const ModelSource& source, std::vector<std::string>& warnings);

ModelReading load_model_in_full(const ModelSource& source, std::vector<std::string>& warnings);

}  // namespace kernelmark::bench
