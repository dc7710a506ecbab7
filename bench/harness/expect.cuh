// How a family states its float64 reference. The formulas are __host__ __device__ lambdas, and run where the case does.
#pragma once

#include <cstdint>
#include <string_view>

#include "baselines/common/for_each.cuh"
#include "bench/harness/measure/checker.h"

namespace kernelmark::bench {
namespace detail {

template <class Formula>
struct Tabulate {
  Formula formula;
  double* out;

  __host__ __device__ void operator()(std::int64_t i) const { out[i] = formula(i); }
};

template <class Formula>
struct Evaluate {
  Formula formula;
  Expected* out;
  std::int64_t first;
  std::int64_t cols;

  __host__ __device__ void operator()(std::int64_t i) const {
    out[i] = formula((first + i) / cols, (first + i) % cols);
  }
};

}  // namespace detail

/// formula(0), ..., formula(count - 1), for what many elements share, such as a row's norm.
template <class Formula>
const double* tabulate(Checker& check, std::int64_t count, const Formula& formula) {
  auto* const table = check.scratch<double>(count);
  baselines::for_each_index(check.executor(), count, detail::Tabulate<Formula>{formula, table});
  return table;
}

/// Every element of `output` must be near formula(row, col), an Expected. `depth` is the number of terms in the longest
/// sum behind one element.
template <class Formula>
void expect(Checker& check, std::string_view output, std::int64_t depth, const Formula& formula) {
  check.compare_output(output, depth, [&](Expected* out, std::int64_t first, std::int64_t count, std::int64_t cols) {
    baselines::for_each_index(check.executor(), count, detail::Evaluate<Formula>{formula, out, first, cols});
  });
}

}  // namespace kernelmark::bench
