#pragma once

#include <functional>

#include "bench/harness/measure/checker.h"
#include "bench/harness/measure/operand_sets.h"

namespace kernelmark::bench {

using Reference = std::function<void(const OperandSet& before_launch, Checker&)>;

/// Runs `launcher` over fresh operands in the way that it will be timed, and checks every guard, every input, and every
/// element of the first and last sets' outputs. Throws WrongResult or CaptureError.
Comparison verify(OperandSets& sets, const Launcher& launcher, Precision precision, const Reference& reference);

}  // namespace kernelmark::bench
