// The axes that a flag, and a suite key of the same name, can sweep.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "bench/harness/plan/catalog.h"

namespace kernelmark::bench {

/// The axes in `catalog` that have a flag, each name once.
std::vector<Axis> swept_axes(const Catalog& catalog);

/// The axis's help, with its words and its default.
std::string describe_flag(const Axis& axis);

/// By an axis's name, what replaces its own Axis::sweep.
using AxisSweeps = std::map<std::string, std::vector<std::string>>;

/// `shape` at every value of the swept axes that it lacks, and without the values that go unnamed. Ops share a flag,
/// so each takes those of its words that it has.
std::vector<Shape> swept(const Shape& shape, const std::vector<Axis>& axes, const AxisSweeps& sweeps,
                         const Model* model = nullptr);

/// Each of `shapes` with each of the axis's `values`.
std::vector<Shape> crossed(const std::vector<Shape>& shapes, const std::string& axis,
                           const std::vector<std::string>& values);

}  // namespace kernelmark::bench
