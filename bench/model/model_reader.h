#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/model/document.h"
#include "bench/model/model.h"

namespace kernelmark::bench {

enum class Dialect {
  kOwn,         ///< Our YAML: a key that nothing reads is a misspelling.
  kHuggingFace  ///< A config.json: its type says which keys count, and what those that it lacks are.
};

/// A model, and how its file was understood.
struct ModelReading {
  Model model;
  std::string type;                            ///< Its model_type, if that is known.
  std::map<std::string, std::string> assumed;  ///< Each key that the file lacks, and the value that it got.
  std::vector<std::string> left_out;           ///< Parts of the checkpoint that a forward pass on text does not run.
};

/// `name` serves where the file has no `name` key. Doubts that do not stop a run go to `warnings`.
Model read_model(const Node& root, Dialect dialect, const std::string& name, std::vector<std::string>& warnings);

ModelReading read_model_in_full(const Node& root, Dialect dialect, const std::string& name,
                                std::vector<std::string>& warnings);

}  // namespace kernelmark::bench
