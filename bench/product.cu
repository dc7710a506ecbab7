#include "bench/product.h"

#include "baselines/matmul/matmul.h"
#include "bench/family.h"
#include "bench/harness/measure/ceiling_problems.h"
#include "bench/product_check.cuh"

namespace kernelmark::bench {
namespace {

Refusal unsupported_case(const Case& c) {
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  return unsupported_by_cublaslt(
      {c.size("m"), n, k, {c.dtype, nullptr, k}, {c.dtype, nullptr, k}, {c.dtype, nullptr, n}});
}

}  // namespace

GemmArgs product_args(const Case& /*c*/, const OperandSet& set) { return matmul_args(set); }

void expect_product(const GemmArgs& args, Checker& check) {
  const baselines::Product product = baselines::as_product(args);
  const auto in_fp32 = [&](float* y) {
    baselines::Product wide = product;
    wide.y = {DType::kFp32, y, args.n};
    wide.options = {};
    multiply(wide, check.executor());
  };
  const double budget = check.executor().on_gpu ? float64_budget(check) : HUGE_VAL;
  expect_product_of(baselines::MatmulReference(args), product, budget, in_fp32, check);
}

Refusal card_lacks_fp8(const Case& /*c*/) {
  int device = 0;
  int major = 0;
  int minor = 0;
  KERNELMARK_CUDA(cudaGetDevice(&device));
  KERNELMARK_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  KERNELMARK_CUDA(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return 10 * major + minor < 89 ? Refusal("FP8 products need compute capability 8.9") : Refusal();
}

Refusal unsupported_by_cublaslt(baselines::Product shape) {
  shape.options = {.workspace_bytes = baselines::kCublasLtWorkspace};
  return baselines::cublaslt_offers(shape).empty() ? Refusal("cuBLASLt offers no algorithm for this shape") : Refusal();
}

Implementation<GemmArgs> cublaslt_best() {
  return {.name = "cublaslt",
          .variants = [](const GemmArgs& args) { return baselines::cublaslt_variants(args); },
          .workspace = [](const Case&) { return baselines::kCublasLtWorkspace; },
          .decline_on_gpu = unsupported_case};
}

Implementation<GemmArgs> cublaslt_default() {
  Implementation<GemmArgs> implementation = cublaslt_best();
  implementation.name = "cublaslt_default";
  implementation.variants = [](const GemmArgs& args) { return std::vector{baselines::cublaslt_variants(args).at(0)}; };
  return implementation;
}

Implementation<GemmArgs> product_loop() {
  return {.name = "loop", .run_on_host = baselines::matmul_on_host, .decline = too_slow_for_a_loop(product_problem)};
}

}  // namespace kernelmark::bench
