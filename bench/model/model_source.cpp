#include "bench/model/model_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/model/builtin.h"
#include "bench/model/model_reader.h"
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

}  // namespace

std::optional<fs::path> model_file(const ModelSource& source) {
  const fs::path path = source.folder / user_path(source.name_or_path);
  const bool is_builtin = std::ranges::count(builtin_names("models"), lowercase(source.name_or_path)) > 0;
  std::error_code ignored;
  if (is_builtin || source.name_or_path.empty() || !fs::exists(path, ignored)) return std::nullopt;
  return fs::is_directory(path, ignored) ? path / "config.json" : path;
}

Model load_model(const ModelSource& source, std::vector<std::string>& warnings) {
  if (const auto builtin = builtin_document("models", source.name_or_path)) {
    return read_model(*builtin, Dialect::kOwn, lowercase(source.name_or_path), warnings);
  }
  const std::optional<fs::path> path = model_file(source);
  if (!path) {
    throw InputError(fmt::format("{}: no such file, and an {}", source.place,
                                 unknown_name("model", source.name_or_path, builtin_names("models"))));
  }
  const Dialect dialect = lowercase(path->extension().string()) == ".json" ? Dialect::kHuggingFace : Dialect::kOwn;
  return read_model(read_document(*path), dialect, name_from_path(*path), warnings);
}

}  // namespace kernelmark::bench
