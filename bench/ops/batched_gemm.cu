// The check and the implementations of batched_gemm.
#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"
#include "bench/bench_attention.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

/// All in float64: a model's k is 512 at most, and its m a decode step's.
void expect_batched_gemm(const BatchedGemmArgs& a, Checker& check) {
  const baselines::MatrixView x{a.dtype, a.x, a.x_stride};
  const baselines::MatrixView w{a.dtype, a.w, a.w_stride};
  expect(check, "y", a.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    Expected sum{};
    for (std::int64_t i = 0; i < a.k; ++i) sum.add(x(row, col / a.n * a.k + i) * w(col, i));
    return sum;
  });
}

BatchedGemmArgs batched_gemm_sizes(const Case& c) {
  BatchedGemmArgs a{c.dtype, c.size("heads"), c.size("m"), c.size("n"), c.size("k")};
  a.x_stride = a.heads * a.k;
  a.w_stride = a.k;
  a.y_stride = a.heads * a.n;
  return a;
}

BatchedGemmArgs batched_gemm_args(const Case& c, const OperandSet& set) {
  BatchedGemmArgs a = batched_gemm_sizes(c);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.w = set["w_heads"];
  a.w_stride = set.stride("w_heads");
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

Op<BatchedGemmArgs> make_batched_gemm_op(const OpSpec& spec) {
  return {
      spec,
      {.make_args = batched_gemm_args,
       .expect = expect_batched_gemm,
       .references = {"cublaslt", "loop"},
       .implementations = {
           {.name = "kernelmark", .launch = batched_gemm},
           {.name = "cublaslt",
            .variants =
                [](const BatchedGemmArgs& a) {
                  return baselines::cublaslt_offers(
                      a, [](const BatchedGemmArgs& each) { return baselines::as_product(each); });
                },
            .workspace = [](const Case&) { return baselines::kCublasLtWorkspace; },
            .decline_on_gpu =
                [](const Case& c) { return unsupported_by_cublaslt(baselines::as_product(batched_gemm_sizes(c))); }},
           {.name = "loop",
            .run_on_host = [](const BatchedGemmArgs& a) { baselines::multiply_on_host(baselines::as_product(a)); },
            .decline = too_slow_for_a_loop(spec.problem)}}}};
}

}  // namespace

Op<BatchedGemmArgs>& batched_gemm_op() {
  static Op<BatchedGemmArgs> op = make_batched_gemm_op(batched_gemm_spec());
  return op;
}

}  // namespace kernelmark::bench
