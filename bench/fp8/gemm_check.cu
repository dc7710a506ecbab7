#include "bench/fp8/gemm_check.h"

#include <algorithm>

#include "baselines/matmul/scales.cuh"
#include "bench/fp8/scaling.h"
#include "bench/product.h"
#include "bench/quantized_product.cuh"

namespace kernelmark::bench {
namespace {

using baselines::Product;
using baselines::ProductReference;
using baselines::ScaledView;

void report_rounding(const Product& p, Checker& check) {
  if (check.is_untimed_pass()) return;
  Product unrounded = p;
  unrounded.x = {DType::kFp32, check.unrounded("x", std::min(p.m, kFormatErrorRows)), p.k, 0, p.x.scale};
  unrounded.w = {DType::kFp32, check.unrounded("w", std::min(p.n, kFormatErrorCols)), p.k, 0, p.w.scale};
  report_format_error(ProductReference(ScaledView::x_of(p), ScaledView::w_of(p), p.k),
                      ProductReference(ScaledView::x_of(unrounded), ScaledView::w_of(unrounded), p.k), p.m, p.n, check);
}

}  // namespace

void expect_gemm_fp8(const GemmFp8Args& args, Checker& check) {
  const Product p = baselines::as_product(args);
  check.allow_term_error(kFp8TermError);
  expect_quantized_product(ScaledView::x_of(p), ScaledView::w_of(p), p.m, p.n, p.k, check);
  report_rounding(p, check);
}

void expect_gemm_beside_fp8(const GemmArgs& args, Checker& check) {
  expect_product(args, check);
  report_rounding(baselines::as_product(args), check);
}

}  // namespace kernelmark::bench
