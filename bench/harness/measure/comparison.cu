#include "bench/harness/measure/comparison.h"

#include <thrust/transform_reduce.h>

#include <algorithm>

#include "baselines/common/for_each.cuh"
#include "baselines/common/fp8.cuh"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {
namespace {

/// The absolute error of a rounding near zero. In bf16 and fp32, kernels may flush subnormals.
double underflow_error(DType dtype) {
  if (is_fp8(dtype)) return dtype == DType::kE4m3 ? 0x1p-10 : 0x1p-17;
  return dtype == DType::kFp16 ? 0x1p-25 : 0x1p-126;
}

double largest_finite(DType dtype) {
  if (is_fp8(dtype)) return largest_value(dtype);
  return dtype == DType::kFp16 ? 65504 : dtype == DType::kInt32 ? INT32_MAX : 0x1.fep127;
}

struct CompareOne {
  DType dtype;
  const void* actual;
  std::int64_t first;
  const Expected* expected;
  Tolerance tolerance;
  RowPadding rows;
  double largest;

  __host__ __device__ __attribute__((noinline)) Comparison operator()(std::int64_t i) const {
    const std::int64_t skipped = rows.padding == 0 ? 0 : (first + i) / rows.cols * rows.padding;
    const double value = baselines::load_any(dtype, actual, first + i + skipped);
    const Expected reference = expected[i];
    const double error = std::fabs(value - reference.value);
    Comparison one;
    one.elements = 1;
    one.out_of_range = std::fabs(reference.value) <= largest ? 0 : 1;
    if (!tolerance.is_met(value, reference)) {
      one.wrong = 1;
      one.nans = value != value ? 1 : 0;
      one.first_miss = {first + i, value, reference};
      return one;
    }
    one.max_abs_error = error;
    one.error_squares = error * error;
    one.actual_squares = value * value;
    one.reference_squares = reference.value * reference.value;
    one.reference_fourths = one.reference_squares * one.reference_squares;
    one.terms_squares = reference.terms * reference.terms;
    one.dot = value * reference.value;
    return one;
  }
};

}  // namespace

double unit_roundoff(DType dtype) {
  if (is_fp8(dtype)) return dtype == DType::kE4m3 ? 0x1p-4 : 0x1p-3;
  return dtype == DType::kBf16 ? 0x1p-8 : dtype == DType::kFp16 ? 0x1p-11 : 0x1p-24;
}

double Comparison::relative_error() const {
  return std::sqrt(reference_squares > 0 ? error_squares / reference_squares : error_squares);
}

double Comparison::cosine() const {
  const double lengths = std::sqrt(actual_squares) * std::sqrt(reference_squares);
  return lengths > 0 ? std::min(dot / lengths, 1.0) : 1.0;
}

// The roundings of a sum add up like a random walk, hence the root. The constant covers an approximate rsqrt or exp and
// a few multiplications.
Tolerance::Tolerance(DType output, Precision precision, std::int64_t depth)
    : rounding_(precision.roundings * unit_roundoff(output)),
      accumulation_((16 + 2 * std::sqrt(static_cast<double>(depth))) * unit_roundoff(precision.accumulator) +
                    std::sqrt(precision.sums_in_output) * unit_roundoff(output) + precision.term_error),
      absolute_((precision.roundings + precision.sums_in_output +
                 (precision.underflow_gain - 1) * std::max(precision.roundings + precision.sums_in_output - 1, 0)) *
                underflow_error(output)),
      depth_(static_cast<double>(depth)) {}

double Tolerance::norm(const Comparison& c) const {
  // Roundings to nearest have a root mean square of at most 0.58 of their bound, once enough elements carry the norm.
  const double carriers = c.reference_fourths > 0 ? c.reference_squares * c.reference_squares / c.reference_fourths : 1;
  const double share = values_repeat_ ? 1 : std::min(1.0, 0.6 + 2 / std::sqrt(carriers));
  // Partial sums are about as large as the result, or, where terms cancel, as a random walk over them.
  const double partial_sums = std::sqrt(std::max(c.reference_squares, c.terms_squares / depth_));
  return (share * rounding_ + coarse_share_) * std::sqrt(c.reference_squares) + accumulation_ * partial_sums +
         absolute_ * std::sqrt(static_cast<double>(c.elements));
}

Comparison compare(baselines::Executor executor, DType dtype, const void* actual, std::int64_t first,
                   const Expected* expected, std::int64_t count, const Tolerance& tolerance, RowPadding rows) {
  const thrust::counting_iterator<std::int64_t> begin(0);
  const CompareOne compare_one{dtype, actual, first, expected, tolerance, rows, largest_finite(dtype)};
  return baselines::with_policy(executor, [&](auto policy) {
    return thrust::transform_reduce(policy, begin, begin + count, compare_one, Comparison{}, Merge{});
  });
}

}  // namespace kernelmark::bench
