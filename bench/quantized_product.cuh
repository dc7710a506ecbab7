// The check of a GEMM whose operands are quantized. A View gives the exact value at a row and a column.
#pragma once

#include <algorithm>
#include <cstdint>

#include "bench/fp8/format_error.h"
#include "bench/product_check.cuh"

namespace kernelmark::bench {

/// The corner of y that `format_err` is taken over.
inline constexpr std::int64_t kFormatErrorRows = 4;
inline constexpr std::int64_t kFormatErrorCols = 256;

template <class View>
void dequantize_rows(Executor executor, const View& view, std::int64_t first, std::int64_t rows, std::int64_t cols,
                     float* out) {
  detail::fill(executor, out, rows * cols, [=] __host__ __device__(std::int64_t i) {
    return static_cast<float>(view(first + i / cols, i % cols));
  });
}

/// What float64 cannot afford comes from fp32, without the narrow formats' tensor cores or scaling, which are under
/// test. The weights take a slab at a time.
template <class XView, class WView>
void expect_quantized_product(const XView& x, const WView& w, std::int64_t m, std::int64_t n, std::int64_t k,
                              Checker& check) {
  const auto in_fp32 = [&](float* y) {
    constexpr std::int64_t kSlabRows = 2048;
    auto* const wide_x = check.scratch<float>(m * k);
    auto* const slab = check.scratch<float>(std::min(n, kSlabRows) * k);
    dequantize_rows(check.executor(), x, 0, m, k, wide_x);
    for (std::int64_t first = 0; first < n; first += kSlabRows) {
      const std::int64_t rows = std::min(kSlabRows, n - first);
      dequantize_rows(check.executor(), w, first, rows, k, slab);
      multiply({m, rows, k, {DType::kFp32, wide_x, k}, {DType::kFp32, slab, k}, {DType::kFp32, y + first, n}},
               check.executor());
    }
  };
  expect_product_of(baselines::ProductReference(x, w, k), {m, n, k, {}, {}, {}}, float64_budget(check), in_fp32, check);
}

/// A corner of y from the operands as they are, against the same from the values that they were rounded from.
template <class Rounded, class Unrounded>
void report_format_error(const Rounded& is, const Unrounded& was, std::int64_t m, std::int64_t n, Checker& check) {
  const std::int64_t cols = std::min(n, kFormatErrorCols);
  const std::int64_t count = std::min(m, kFormatErrorRows) * cols;
  const float* values = tabulate<float>(check, count, [=] __host__ __device__(std::int64_t i) {
    return static_cast<float>(is.output(i / cols, i % cols));
  });
  const Expected* exact = tabulate<Expected>(check, count, [=] __host__ __device__(std::int64_t i) {
    return Expected{was.output(i / cols, i % cols), 0};
  });
  check.report_error(kFormatError, values, exact, count);
}

}  // namespace kernelmark::bench
