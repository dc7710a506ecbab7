#pragma once

#include "kernelmark/dtype.h"

namespace kernelmark::bench {

/// What an implementation declares of its arithmetic. The check allows it this much error, and no more.
struct Precision {
  DType accumulator = DType::kFp32;
  /// Roundings to the output's type on the way to one result. Normalising, rounding, then weighting makes 2.
  int roundings = 1;
  /// Partial sums that are added in the output's own type, as 16-bit atomics do.
  int sums_in_output = 0;
  /// The share of itself that each term may lose on its way into the accumulator.
  double term_error = 0;
  /// The most that a value is multiplied by after an early rounding, which scales up what underflowed in it.
  double underflow_gain = 1;
};

}  // namespace kernelmark::bench
