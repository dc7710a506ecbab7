// The facts of configs/model_types.yaml and configs/model_keys.yaml.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bench/model/document.h"

namespace kernelmark::bench {

/// A section of configs/model_keys.yaml.
const Node& model_keys(std::string_view section);

/// One entry of configs/model_types.yaml, with those that it is like.
class ModelType {
 public:
  /// In any case. A name that is not known gives the default type.
  explicit ModelType(std::string_view name = {});

  /// For a config that names none.
  static ModelType recognized_in(const Node& config);

  [[nodiscard]] bool is_known() const { return entries_.size() > 1; }

  /// As the file spells it. It outlives the type.
  [[nodiscard]] std::string_view name() const { return entries_.front()->key; }

  /// Null unless the type cannot be read.
  [[nodiscard]] const Node* refusal() const;

  /// The nearest entry's value of `key` in a section such as "implies". Null if there is none.
  [[nodiscard]] const Node* find(std::string_view section, std::string_view key) const;

  /// A section's items or pairs, of all entries.
  [[nodiscard]] std::vector<const Node*> all(std::string_view section) const;

 private:
  std::vector<const Node*> entries_;  // Its own first, and the default type's last.
};

}  // namespace kernelmark::bench
