#pragma once

#include <string>
#include <vector>

#include "bench/model/document.h"
#include "bench/model/model.h"

namespace kernelmark::bench {

enum class Dialect {
  kOwn,         ///< Our YAML: a key that nothing reads is a misspelling.
  kHuggingFace  ///< A config.json: most of its keys are of no concern to us.
};

/// `name` serves where the file has no `name` key. Doubts that do not stop a run go to `warnings`.
Model read_model(const Node& root, Dialect dialect, const std::string& name, std::vector<std::string>& warnings);

}  // namespace kernelmark::bench
