// Lists and ranges of an axis's values, as flags, suites and shapes write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/harness/op_spec.h"

namespace kernelmark::bench {

/// Rows in one run: each implementation of each case counts.
inline constexpr std::int64_t kMaxCases = 1'000'000;

/// Ends included. A range stays folded until it has been counted.
struct Range {
  std::int64_t first;
  std::int64_t last;
  bool doubling = false;  ///< Else every number.

  /// "7", "1..16" or "1..4096:doubling". Throws an InputError.
  static Range parse(const std::string& text, std::int64_t min, std::int64_t max);

  [[nodiscard]] std::int64_t after(std::int64_t value) const { return doubling ? 2 * value : value + 1; }

  [[nodiscard]] std::int64_t count() const;
};

/// Splits at the commas. Throws an InputError for "1,024", which is no list of 1 and 24.
std::vector<std::string> split_numbers(const std::string& text);

/// A list of words, or of numbers and ranges, as the values that names would hold. Throws an InputError.
std::vector<std::string> parse_values(const Axis& axis, const std::string& text);

}  // namespace kernelmark::bench
