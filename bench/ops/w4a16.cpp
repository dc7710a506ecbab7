// The implementations of gemm_w4a16. bench/w4a16/check.cu has the check.
#include "baselines/w4a16/host.h"
#include "bench/bench_w4a16.h"
#include "bench/product.h"
#include "bench/w4a16/check.h"
#include "bench/w4a16/own_operands.h"

namespace kernelmark::bench {
namespace {

W4a16Args make_args(const Case& c, const OperandSet& set) {
  const W4Tensors tensors = w4_tensors(c);
  return {{.shape = tensors.shape,
           .m = c.size("m"),
           .x = set["x"],
           .x_stride = set.stride("x"),
           .w = set["qweight"],
           .y = set["y"],
           .y_stride = set.stride("y"),
           .options = set.options},
          tensors.checkpoint(set)};
}

/// One of gemm's baselines, on the same weights in 16 bits.
Implementation<W4a16Args> in_16_bits(const Implementation<GemmArgs>& plain) {
  auto out = adapted_baseline<W4a16Args>(plain, baselines::as_16_bit_gemm);
  out.own_operands = [](const Case& c) { return dequantized(w4_tensors(c)); };
  return out;
}

}  // namespace

Op<W4a16Args>& gemm_w4a16_op() {
  static Op<W4a16Args> op(gemm_w4a16_spec(),
                          {.make_args = make_args,
                           .expect = expect_gemm_w4a16,
                           .references = {"cublaslt", "loop"},
                           .implementations = {{.name = "kernelmark",
                                                .launch = gemm_w4a16,
                                                .configs = gemm_w4a16_configs,
                                                .own_operands = [](const Case& c) { return repacked(w4_tensors(c)); }},
                                               in_16_bits(cublaslt_best()),
                                               in_16_bits(product_loop())}});
  return op;
}

Ops w4a16_ops() { return {gemm_w4a16_op().any()}; }

}  // namespace kernelmark::bench
