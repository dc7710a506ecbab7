// What is right for gemm_fp8, and for the bf16 product beside it. Both report what their operands' format costs.
#pragma once

#include "bench/harness/measure/checker.h"
#include "kernelmark/fp8.h"
#include "kernelmark/gemm.h"

namespace kernelmark::bench {

void expect_gemm_fp8(const GemmFp8Args& args, Checker& check);

void expect_gemm_beside_fp8(const GemmArgs& args, Checker& check);

}  // namespace kernelmark::bench
