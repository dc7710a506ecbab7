// The implementations of gemm_fp8. bench/fp8/gemm_check.cu has the check.
#include "bench/bench_fp8.h"
#include "bench/family.h"
#include "bench/fp8/gemm_check.h"
#include "bench/fp8/scaling.h"
#include "bench/harness/measure/ceiling_problems.h"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

GemmFp8Args make_args(const Case& c, const OperandSet& set) {
  const GemmArgs plain = matmul_args(set);
  return {.dtype = set.operand("y").dtype,
          .scaling = scaling_of(c),
          .m = plain.m,
          .n = plain.n,
          .k = plain.k,
          .x = plain.x,
          .x_stride = plain.x_stride,
          .x_scale = static_cast<const float*>(set["x_scale"]),
          .w = plain.w,
          .w_stride = plain.w_stride,
          .w_scale = static_cast<const float*>(set["w_scale"]),
          .y = plain.y,
          .y_stride = plain.y_stride,
          .options = set.options};
}

// The baselines in FP8.

/// With block scaling cuBLASLt takes only multiples of 4 rows, so an engine would pad a decode step.
std::int64_t rows_for_cublaslt(const Case& c) {
  return scaling_of(c) == Scaling::kBlock ? (c.size("m") + 3) / 4 * 4 : c.size("m");
}

std::vector<Operand> padded_operands(const Case& c) {
  if (rows_for_cublaslt(c) == c.size("m")) return {};
  Case padded = c;
  *std::ranges::find(padded.shape, "m", &AxisValue::axis) = {"m", rows_for_cublaslt(c)};
  std::vector<Operand> operands = gemm_fp8_spec().problem(padded).operands;
  std::erase_if(operands, [](const Operand& operand) { return operand.kind == OperandKind::kWeight; });
  return operands;
}

Refusal unsupported_in_fp8(const Case& c) {
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  return unsupported_by_cublaslt(baselines::as_product(GemmFp8Args{.dtype = c.dtype,
                                                                   .scaling = scaling_of(c),
                                                                   .m = rows_for_cublaslt(c),
                                                                   .n = n,
                                                                   .k = k,
                                                                   .x_stride = k,
                                                                   .w_stride = k,
                                                                   .y_stride = n}));
}

Implementation<GemmFp8Args> cublaslt() {
  const auto variants = [](const GemmFp8Args& args) {
    return baselines::cublaslt_offers(args, [](const GemmFp8Args& a) { return baselines::as_product(a); });
  };
  return {.name = "cublaslt",
          .variants = variants,
          .workspace = cublaslt_best().workspace,
          .decline_on_gpu = unsupported_in_fp8,
          .own_operands = padded_operands};
}

Implementation<GemmFp8Args> loop() {
  return {.name = "loop",
          .run_on_host = [](const GemmFp8Args& args) { baselines::multiply_on_host(baselines::as_product(args)); },
          .decline = too_slow_for_a_loop(product_problem)};
}

// What FP8 buys: gemm's baselines, on bf16 operands of their own.

Case in_bf16(Case c) {
  c.dtype = DType::kBf16;
  return c;
}

GemmArgs unscaled(const GemmFp8Args& a) {
  return {a.dtype, a.m, a.n, a.k, a.x, a.x_stride, a.w, a.w_stride, a.y, a.y_stride, a.options};
}

Implementation<GemmFp8Args> in_bf16(const Implementation<GemmArgs>& plain) {
  auto out = adapted_baseline<GemmFp8Args>(plain, unscaled);
  out.name += "_bf16";
  out.expect = [](const GemmFp8Args& args, Checker& check) { expect_gemm_beside_fp8(unscaled(args), check); };
  out.own_operands = [](const Case& c) { return product_problem(in_bf16(c)).operands; };
  if (plain.decline_on_gpu)
    out.decline_on_gpu = [decline = plain.decline_on_gpu](const Case& c) { return decline(in_bf16(c)); };
  return out;
}

}  // namespace

Op<GemmFp8Args>& gemm_fp8_op() {
  static Op<GemmFp8Args> op(
      gemm_fp8_spec(), {
                           .make_args = make_args,
                           .expect = expect_gemm_fp8,
                           .references = {"cublaslt", "loop"},
                           .implementations = {{.name = "kernelmark", .launch = gemm_fp8, .configs = gemm_fp8_configs},
                                               cublaslt(),
                                               in_bf16(cublaslt_best()),
                                               loop(),
                                               in_bf16(product_loop())},
                           .decline_on_gpu = card_lacks_fp8,
                       });
  return op;
}

}  // namespace kernelmark::bench
