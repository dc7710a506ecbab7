#include "bench/fp8/gemm_check.h"

#include <algorithm>

#include "baselines/common/for_each.cuh"
#include "baselines/matmul/scales.cuh"
#include "bench/fp8/scaling.h"
#include "bench/product.h"
#include "bench/product_check.cuh"

namespace kernelmark::bench {
namespace {

using baselines::Product;
using baselines::ProductReference;
using baselines::ScaledView;

void dequantize(Executor executor, const ScaledView& view, std::int64_t first, std::int64_t rows, std::int64_t cols,
                float* out) {
  baselines::for_each_element(executor, rows, cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    out[row * cols + col] = static_cast<float>(view(first + row, col));
  });
}

/// Without FP8 tensor cores or cuBLASLt's scaling, which are under test. The weights take a slab at a time.
void multiply_dequantized(const Product& p, float* y, Checker& check) {
  constexpr std::int64_t kSlabRows = 2048;
  auto* const x = check.scratch<float>(p.m * p.k);
  auto* const slab = check.scratch<float>(std::min(p.n, kSlabRows) * p.k);
  dequantize(check.executor(), ScaledView::x_of(p), 0, p.m, p.k, x);
  for (std::int64_t first = 0; first < p.n; first += kSlabRows) {
    const std::int64_t rows = std::min(kSlabRows, p.n - first);
    dequantize(check.executor(), ScaledView::w_of(p), first, rows, p.k, slab);
    multiply({p.m, rows, p.k, {DType::kFp32, x, p.k}, {DType::kFp32, slab, p.k}, {DType::kFp32, y + first, p.n}},
             check.executor());
  }
}

/// A corner of y from the operands as they are, against the same from the values that they were rounded from.
void report_format_error(const Product& p, Checker& check) {
  if (check.is_untimed_pass()) return;
  const std::int64_t rows = std::min<std::int64_t>(p.m, 4);
  const std::int64_t cols = std::min<std::int64_t>(p.n, 256);
  Product unrounded = p;
  unrounded.x = {.dtype = DType::kFp32, .data = check.unrounded("x", rows), .stride = p.k, .scale = p.x.scale};
  unrounded.w = {.dtype = DType::kFp32, .data = check.unrounded("w", cols), .stride = p.k, .scale = p.w.scale};
  const ProductReference is(ScaledView::x_of(p), ScaledView::w_of(p), p.k);
  const ProductReference was(ScaledView::x_of(unrounded), ScaledView::w_of(unrounded), p.k);
  const float* values = tabulate<float>(check, rows * cols, [=] __host__ __device__(std::int64_t i) {
    return static_cast<float>(is.output(i / cols, i % cols));
  });
  const Expected* exact = tabulate<Expected>(check, rows * cols, [=] __host__ __device__(std::int64_t i) {
    return Expected{was.output(i / cols, i % cols), 0};
  });
  check.report_error(kFormatError, values, exact, rows * cols);
}

}  // namespace

void expect_gemm_fp8(const GemmFp8Args& args, Checker& check) {
  const Product p = baselines::as_product(args);
  const auto in_fp32 = [&](float* y) { multiply_dequantized(p, y, check); };
  check.allow_term_error(kFp8TermError);
  expect_product_of(ProductReference(ScaledView::x_of(p), ScaledView::w_of(p), p.k), p, float64_budget(check), in_fp32,
                    check);
  report_format_error(p, check);
}

void expect_gemm_beside_fp8(const GemmArgs& args, Checker& check) {
  expect_product(args, check);
  report_format_error(baselines::as_product(args), check);
}

}  // namespace kernelmark::bench
