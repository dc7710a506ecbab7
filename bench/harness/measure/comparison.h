// How far an output may be from its float64 reference, and how far it is.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <limits>

#include "baselines/common/executor.h"
#include "baselines/common/expected.h"
#include "bench/harness/precision.h"

namespace kernelmark::bench {

using baselines::Expected;

/// Sums over compared elements.
struct Comparison {
  std::int64_t elements = 0;
  std::int64_t wrong = 0;
  std::int64_t nans = 0;

  struct Miss {
    std::int64_t index = std::numeric_limits<std::int64_t>::max();
    double actual = 0;
    Expected expected{};
  } first_miss;

  double max_abs_error = 0;
  double error_squares = 0;
  double actual_squares = 0;
  double reference_squares = 0;
  double reference_fourths = 0;
  double terms_squares = 0;
  double dot = 0;

  [[nodiscard]] double relative_error() const;
  [[nodiscard]] double cosine() const;
};

/// Joins two comparisons.
struct Merge {
  __host__ __device__ Comparison operator()(Comparison a, const Comparison& b) const {
    a.elements += b.elements;
    a.wrong += b.wrong;
    a.nans += b.nans;
    if (b.first_miss.index < a.first_miss.index) a.first_miss = b.first_miss;
    a.max_abs_error = std::fmax(a.max_abs_error, b.max_abs_error);
    a.error_squares += b.error_squares;
    a.actual_squares += b.actual_squares;
    a.reference_squares += b.reference_squares;
    a.reference_fourths += b.reference_fourths;
    a.terms_squares += b.terms_squares;
    a.dot += b.dot;
    return a;
  }
};

class Tolerance {
 public:
  /// `depth` is the number of terms in the longest sum behind one element.
  Tolerance(DType output, Precision precision, std::int64_t depth);

  /// For one element: u_out |value| + c u_acc terms.
  [[nodiscard]] __host__ __device__ double element(const Expected& expected) const {
    return rounding_ * std::fabs(expected.value) + accumulation_ * expected.terms + underflow_;
  }

  /// For the Euclidean norm of all errors. Tighter, because honest errors are not all at their worst at once.
  [[nodiscard]] double norm(const Comparison& comparison) const;

 private:
  double rounding_;
  double accumulation_;
  double underflow_;
  double depth_;
};

/// Compares actual[first + i] with expected[i], for i below `count`. NaN is never within tolerance.
Comparison compare(baselines::Executor executor, DType dtype, const void* actual, std::int64_t first,
                   const Expected* expected, std::int64_t count, const Tolerance& tolerance);

}  // namespace kernelmark::bench
