#include "bench/model/model_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <regex>

#include "bench/model/builtin.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

namespace fs = std::filesystem;

/// A file is named for its stem, but a config.json for its folder.
std::string name_from_path(const fs::path& file) {
  if (file.stem() != "config") return file.stem().string();
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path();

  // The Hugging Face cache keeps it in models--<owner>--<name>/snapshots/<hash>/.
  const std::string repository = folder.parent_path().parent_path().filename().string();
  if (folder.parent_path().filename() == "snapshots" && repository.starts_with("models--")) {
    return repository.substr(repository.rfind("--") + 2);
  }
  return folder.filename().string();
}

/// As huggingface_hub finds it.
fs::path hub_cache() {
  for (const auto& [variable, below] : {std::pair{"HF_HUB_CACHE", ""},
                                        {"HUGGINGFACE_HUB_CACHE", ""},
                                        {"HF_HOME", "hub"},
                                        {"XDG_CACHE_HOME", "huggingface/hub"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return user_path(value) / below;
  }
  return user_path("~/.cache/huggingface/hub");
}

bool is_repository_name(const std::string& text) {
  constexpr std::size_t kLongest = 200;
  static const std::regex name(R"(\w[\w.-]*(/\w[\w.-]*)?)");
  return text.size() <= kLongest && std::regex_match(text, name);
}

/// The config of the main branch, or else of the only revision that was downloaded.
std::optional<fs::path> cached_config(const ModelSource& source) {
  if (!is_repository_name(source.name_or_path)) return std::nullopt;
  const fs::path repository = hub_cache() / fmt::format("models--{}", fmt::join(split(source.name_or_path, '/'), "--"));
  std::string main;
  std::ifstream(repository / "refs" / "main") >> main;
  std::vector<fs::path> configs;
  std::error_code ignored;
  for (const fs::directory_entry& snapshot : fs::directory_iterator(repository / "snapshots", ignored)) {
    fs::path config = snapshot.path() / "config.json";
    if (!fs::exists(config, ignored)) continue;
    if (snapshot.path().filename() == main) return config;
    configs.push_back(config);
  }
  if (configs.size() > 1) {
    throw InputError(
        fmt::format("{}: the Hugging Face cache has {} revisions of {}, and none is main; name a folder of {}",
                    source.place, configs.size(), source.name_or_path, (repository / "snapshots").string()));
  }
  return configs.empty() ? std::nullopt : std::optional(configs.front());
}

}  // namespace

std::optional<fs::path> model_file(const ModelSource& source) {
  const fs::path path = source.folder / user_path(source.name_or_path);
  const bool is_builtin = std::ranges::count(builtin_names("models"), lowercase(source.name_or_path)) > 0;
  std::error_code ignored;
  if (is_builtin || source.name_or_path.empty()) return std::nullopt;
  if (!fs::exists(path, ignored)) return cached_config(source);
  return fs::is_directory(path, ignored) ? path / "config.json" : path;
}

ModelReading load_model_in_full(const ModelSource& source, std::vector<std::string>& warnings) {
  if (const auto builtin = builtin_document("models", source.name_or_path)) {
    return read_model_in_full(*builtin, Dialect::kOwn, lowercase(source.name_or_path), warnings);
  }
  const std::optional<fs::path> path = model_file(source);
  const std::string& name = source.name_or_path;
  const std::string extension = lowercase(fs::path(name).extension().string());
  if (!path && is_repository_name(name) && name.find('/') != std::string::npos && extension != ".json" &&
      extension != ".yaml" && extension != ".yml") {
    throw InputError(
        fmt::format("{0}: no such file, and {1} has no config of {2}; `hf download {2} config.json` fetches it",
                    source.place, hub_cache().string(), name));
  }
  if (!path) {
    throw InputError(fmt::format("{}: no such file, and an {}", source.place,
                                 unknown_name("model", source.name_or_path, builtin_names("models"))));
  }
  const Dialect dialect = lowercase(path->extension().string()) == ".json" ? Dialect::kHuggingFace : Dialect::kOwn;
  return read_model_in_full(read_document(*path), dialect, name_from_path(*path), warnings);
}

Model load_model(const ModelSource& source, std::vector<std::string>& warnings) {
  return load_model_in_full(source, warnings).model;
}

}  // namespace kernelmark::bench
