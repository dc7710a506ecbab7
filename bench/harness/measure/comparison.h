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
  std::int64_t out_of_range = 0;  ///< Elements of the reference that the output's dtype cannot hold.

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
    a.out_of_range += b.out_of_range;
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

/// The largest relative error of one rounding to nearest.
double unit_roundoff(DType dtype);

class Tolerance {
 public:
  /// `depth` is the number of terms in the longest sum behind one element.
  Tolerance(DType output, Precision precision, std::int64_t depth);

  /// None: not even the sign of a zero may differ.
  static Tolerance exact() { return Tolerance(0); }

  /// For errors that are only measured.
  static Tolerance boundless() { return Tolerance(HUGE_VAL); }

  /// The same, but any finite element will do, and the norm of the errors may be `share` of the reference's more.
  [[nodiscard]] Tolerance coarse(double share) const {
    Tolerance loose = *this;
    loose.coarse_share_ = share;
    loose.is_exact_ = false;
    return loose;
  }

  /// The same for outputs that repeat a few values, whose roundings are then all alike and do not average out.
  [[nodiscard]] Tolerance of_repeated_values() const {
    Tolerance loose = *this;
    loose.values_repeat_ = true;
    return loose;
  }

  /// NaN never is.
  [[nodiscard]] __host__ __device__ bool is_met(double actual, const Expected& expected) const {
    if (is_exact_ && std::signbit(actual) != std::signbit(expected.value)) return false;
    return std::fabs(actual - expected.value) <= element(expected);
  }

  /// For one element: u_out |value| + c u_acc terms.
  [[nodiscard]] __host__ __device__ double element(const Expected& expected) const {
    if (coarse_share_ > 0) return std::numeric_limits<float>::max();
    return rounding_ * std::fabs(expected.value) + accumulation_ * expected.terms + absolute_;
  }

  /// For the Euclidean norm of all errors. Tighter, because honest errors are not all at their worst at once.
  [[nodiscard]] double norm(const Comparison& comparison) const;

 private:
  explicit Tolerance(double absolute) : absolute_(absolute), is_exact_(absolute == 0) {}

  double rounding_ = 0;
  double accumulation_ = 0;
  double absolute_ = 0;
  double depth_ = 1;
  double coarse_share_ = 0;
  bool is_exact_ = false;
  bool values_repeat_ = false;
};

/// Where the rows of an output are apart: `padding` elements follow each `cols`.
struct RowPadding {
  std::int64_t cols = 1;
  std::int64_t padding = 0;
};

/// Compares element first + i of `actual` with expected[i], for i below `count`.
Comparison compare(baselines::Executor executor, DType dtype, const void* actual, std::int64_t first,
                   const Expected* expected, std::int64_t count, const Tolerance& tolerance, RowPadding rows = {});

}  // namespace kernelmark::bench
