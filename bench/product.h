// What the programs that time Y = X W^T have in common: the check and the baselines.
#pragma once

#include "baselines/matmul/matmul.h"
#include "bench/bench_gemm.h"

namespace kernelmark::bench {

GemmArgs product_args(const Case& c, const OperandSet& set);

void expect_product(const GemmArgs& args, Checker& check);

Refusal card_lacks_fp8(const Case& c);

Refusal unsupported_by_cublaslt(baselines::Product shape);

/// The fastest of the algorithms that cuBLASLt's heuristic offers.
Implementation<GemmArgs> cublaslt_best();

/// Its first offer, which is what a framework gets.
Implementation<GemmArgs> cublaslt_default();

/// For --device=cpu.
Implementation<GemmArgs> product_loop();

}  // namespace kernelmark::bench
