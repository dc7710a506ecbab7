#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "kernelmark/dtype.h"

namespace kernelmark::bench {

/// The parts of a name as the programs print it, less its implementation and what follows that.
struct RowName {
  std::string op;
  std::string model;
  DType dtype;
  std::string shape;  ///< "role/axis:value/...", as parse_explicit_case() takes it.
  std::int64_t tp = 1;
  std::map<std::string, std::string> settings{};  ///< See Settings::set.

  /// Nothing for a text that does not open with an op, a model, a role and a dtype. Throws an InputError.
  static std::optional<RowName> parse(const std::string& text);
};

}  // namespace kernelmark::bench
