#include "bench/model/model_source.h"

#include <fmt/format.h>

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

Model load_model(const ModelSource& source, std::vector<std::string>& warnings) {
  if (const auto builtin = builtin_document("models", source.name_or_path)) {
    return read_model(*builtin, Dialect::kOwn, lowercase(source.name_or_path), warnings);
  }

  fs::path path = source.folder / user_path(source.name_or_path);
  std::error_code ignored;
  if (source.name_or_path.empty() || !fs::exists(path, ignored)) {
    throw InputError(fmt::format("{}: no such file, and an {}", source.place,
                                 unknown_name("model", source.name_or_path, builtin_names("models"))));
  }
  if (fs::is_directory(path, ignored)) path /= "config.json";
  const Dialect dialect = lowercase(path.extension().string()) == ".json" ? Dialect::kHuggingFace : Dialect::kOwn;
  return read_model(read_document(path), dialect, name_from_path(path), warnings);
}

}  // namespace kernelmark::bench
