#pragma once

#include "bench/bench_step.h"
#include "bench/harness/measure/checker.h"

namespace kernelmark::bench {

/// The logits and the delta nets' states against the whole forward pass in float64, and the tokens against the logits.
void expect_decode_step(const DecodeStepArgs& args, Checker& check);

}  // namespace kernelmark::bench
