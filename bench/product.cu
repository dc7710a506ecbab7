#include "bench/product.h"

#include "baselines/matmul/matmul.h"
#include "baselines/matmul/reference.cuh"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/measure/ceiling_problems.h"

namespace kernelmark::bench {
namespace {

Refusal unsupported_by_cublaslt(const Case& c) {
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  const GemmArgs shape{c.dtype,
                       c.size("m"),
                       n,
                       k,
                       nullptr,
                       k,
                       nullptr,
                       k,
                       nullptr,
                       n,
                       {.workspace_bytes = baselines::kCublasLtWorkspace}};
  return baselines::cublaslt_variants(shape).empty() ? Refusal("cuBLASLt offers no algorithm for this shape")
                                                     : Refusal();
}

}  // namespace

Problem product_problem(const Case& c) { return matmul_problem(c.size("m"), c.size("n"), c.size("k"), c.dtype); }

GemmArgs product_args(const Case& /*c*/, const OperandSet& set) { return matmul_args(set); }

/// On a GPU, float64 for as many runs of 32 columns as take about 2^30 multiplications, and for the rest a product that
/// is summed and stored in fp32.
void expect_product(const GemmArgs& args, Checker& check) {
  const baselines::MatmulReference reference(args);
  const double work = static_cast<double>(args.m * args.n) * static_cast<double>(args.k);
  const std::int64_t period = check.executor().on_gpu ? static_cast<std::int64_t>(work / 0x1p30) | 1 : 1;
  GemmArgs wide = args;
  if (period > 1) {
    wide.y = check.scratch<float>(args.m * args.n);
    wide.y_stride = args.n;
    wide.options = {};
    KERNELMARK_CUDA(baselines::cublaslt_variants(wide, DType::kFp32).at(0).launch(wide, check.executor().stream));
  }
  const double* x = tabulate(check, args.m, [=] __host__ __device__(std::int64_t i) { return reference.x_length(i); });
  const double* w = tabulate(check, args.n, [=] __host__ __device__(std::int64_t i) { return reference.w_length(i); });
  expect(check, "y", args.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const bool sampled = (row + col / 32) % period == 0;
    const double value = sampled ? reference.output(row, col) : static_cast<const float*>(wide.y)[row * wide.n + col];
    return Expected{.value = value, .terms = x[row] * w[col]};
  });
}

Implementation<GemmArgs> cublaslt_best() {
  return {.name = "cublaslt",
          .variants = [](const GemmArgs& args) { return baselines::cublaslt_variants(args); },
          .workspace = [](const Case&) { return baselines::kCublasLtWorkspace; },
          .decline_on_gpu = unsupported_by_cublaslt};
}

Implementation<GemmArgs> cublaslt_default() {
  Implementation<GemmArgs> implementation = cublaslt_best();
  implementation.name = "cublaslt_default";
  implementation.variants = [](const GemmArgs& args) { return std::vector{baselines::cublaslt_variants(args).at(0)}; };
  return implementation;
}

Implementation<GemmArgs> product_loop() {
  const auto too_slow = [](const Case& c) {
    return product_problem(c).flops > 1e9 ? Refusal("too large for a plain loop") : Refusal();
  };
  return {.name = "loop", .run_on_host = baselines::matmul_on_host, .decline = too_slow};
}

}  // namespace kernelmark::bench
