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

/// One of those as a baseline of another op, whose arguments `convert` turns into gemm's.
template <class Args, class Convert>
Implementation<Args> adapted_baseline(const Implementation<GemmArgs>& plain, Convert convert) {
  Implementation<Args> out{.name = plain.name,
                           .workspace = plain.workspace,
                           .decline = plain.decline,
                           .decline_on_gpu = plain.decline_on_gpu};
  if (plain.run_on_host) {
    out.run_on_host = [run = plain.run_on_host, convert](const Args& args) { run(convert(args)); };
  } else {
    out.variants = [variants = plain.variants, convert](const Args& args) {
      return baselines::adapted<Args>(variants(convert(args)), convert);
    };
  }
  return out;
}

}  // namespace kernelmark::bench
