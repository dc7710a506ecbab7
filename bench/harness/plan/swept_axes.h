// The axes that a flag, and a suite key of the same name, can sweep.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "bench/harness/any_op.h"

namespace kernelmark::bench {

struct SweptAxis {
  std::string name;
  std::string help;
  std::vector<std::string> words{};  ///< Without any, it takes percentages and their ranges.

  /// A list with commas, as the values that names would hold, each once. Throws an InputError.
  [[nodiscard]] std::vector<std::string> parse(const std::string& text) const;
};

const std::vector<SweptAxis>& swept_axes();

/// Null for any other key.
const SweptAxis* find_swept_axis(std::string_view name);

/// By an axis's name, what replaces its own Axis::sweep.
using AxisSweeps = std::map<std::string, std::vector<std::string>>;

/// `shape` at every value of the swept axes that it lacks, and without the values that go unnamed.
std::vector<Shape> swept(const Shape& shape, const std::vector<Axis>& axes, const AxisSweeps& sweeps);

}  // namespace kernelmark::bench
