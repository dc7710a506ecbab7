#pragma once

#include "bench/harness/measure/verifier.h"

namespace kernelmark::bench {

/// The first pass of the check alone. Throws WrongResult or CaptureError.
inline Comparison verify(OperandSets& sets, const Launcher& launcher, Precision precision, const Reference& reference) {
  return Verifier(sets, launcher, precision, reference).check_timed_values().errors;
}

}  // namespace kernelmark::bench
