#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/model/model.h"
#include "kernelmark/dtype.h"

namespace kernelmark::bench {

/// One "rows:4096" of a case's name.
struct AxisValue {
  std::string axis;
  std::string value;

  AxisValue(std::string axis, std::string value) : axis(std::move(axis)), value(std::move(value)) {}
  AxisValue(std::string axis, std::int64_t value) : AxisValue(std::move(axis), std::to_string(value)) {}
};

using Shape = std::vector<AxisValue>;

/// One problem for one op. Each implementation makes a row of it.
struct Case {
  std::shared_ptr<const Model> model{};  ///< Null for an explicit shape.
  std::string role = "case";
  DType dtype = DType::kBf16;
  std::optional<std::int64_t> tokens{};
  Shape shape{};
  std::int64_t calls = 0;  ///< In one forward pass of the model.

  /// Null where the shape lacks the axis.
  [[nodiscard]] const std::string* find(std::string_view axis) const;

  /// Both throw std::logic_error where the shape lacks the axis.
  [[nodiscard]] const std::string& word(std::string_view axis) const;
  [[nodiscard]] std::int64_t size(std::string_view axis) const;

  [[nodiscard]] std::int64_t size_or(std::string_view axis, std::int64_t fallback) const {
    return find(axis) != nullptr ? size(axis) : fallback;
  }

  [[nodiscard]] std::string model_name() const { return model ? model->name : "custom"; }

  /// Such as "llama7b/hidden/fp16/tokens:16/rows:16/cols:4096/tp:2".
  [[nodiscard]] std::string name() const;
};

}  // namespace kernelmark::bench
