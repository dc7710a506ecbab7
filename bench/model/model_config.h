// A model's file, seen through its type: the text model's keys under one name each, with defaults for those it lacks.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "bench/model/document.h"
#include "bench/model/model_reader.h"
#include "bench/model/model_type.h"

namespace kernelmark::bench {

/// Keys are those of configs/model_keys.yaml. `root` must outlive it.
class ModelConfig {
 public:
  /// Refuses a file whose shapes could come out wrong.
  ModelConfig(const Node& root, Dialect dialect);

  [[nodiscard]] Dialect dialect() const { return dialect_; }
  [[nodiscard]] const ModelType& type() const { return type_; }

  /// The key model_type, if there is one, or else the text model's map.
  [[nodiscard]] const Node& type_node() const { return *type_node_; }

  /// What the file itself says. Null if nothing.
  [[nodiscard]] const Node* stated(std::string_view key) const;

  /// The same, or else its type's value, which is noted as assumed.
  const Node* find(std::string_view key);
  const Node& require(std::string_view key);

  std::int64_t size(std::string_view key);
  std::int64_t count(std::string_view key, std::int64_t fallback = 0);  ///< May be zero.
  bool flag(std::string_view key, bool fallback = false);
  std::string word(std::string_view key);  ///< In lower case; empty if there is none.

  /// Notes a value that follows from others, and returns it.
  std::int64_t assume(std::string_view key, std::int64_t value);
  void assume(std::string_view key, std::string value) { assumed_[std::string(key)] = std::move(value); }

  [[nodiscard]] const std::map<std::string, std::string>& assumed() const { return assumed_; }

  /// Parts of the checkpoint that a forward pass on text does not run.
  [[nodiscard]] std::vector<std::string> left_out() const;

 private:
  [[nodiscard]] const Node& text_model() const { return *nesting_.back(); }
  [[nodiscard]] std::vector<std::string> names_of(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> all_names() const;
  [[nodiscard]] bool turns_default_off(std::string_view key) const;
  void refuse_what_is_not_supported() const;
  void refuse_what_is_not_understood() const;

  Dialect dialect_;
  std::vector<const Node*> nesting_;  // From the root to the text model.
  ModelType type_;
  const Node* type_node_;
  std::map<std::string, std::string> assumed_;
};

/// None for a key that is missing.
std::vector<const Node*> items_of(const Node* list);

/// In lower case; empty for a key that is missing.
std::string word_of(const Node* value);

/// Of a config's hidden_act.
bool is_silu(std::string_view activation);

}  // namespace kernelmark::bench
