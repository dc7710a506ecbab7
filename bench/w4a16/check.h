#pragma once

#include "bench/bench_w4a16.h"
#include "bench/harness/measure/checker.h"

namespace kernelmark::bench {

/// Against the exact weights of the checkpoint. It reports what their format costs.
void expect_gemm_w4a16(const W4a16Args& args, Checker& check);

}  // namespace kernelmark::bench
