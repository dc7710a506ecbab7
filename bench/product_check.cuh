#pragma once

#include <cstdint>
#include <functional>

#include "baselines/matmul/reference.cuh"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {

/// With cuBLASLt's first offer, or the host's loops.
inline void multiply(const baselines::Product& product, Executor executor) {
  KERNELMARK_CUDA(baselines::product_variants(executor.on_gpu, product).at(0).launch(product, executor.stream));
}

/// States y: in float64 for as many runs of 32 columns as take about `budget` multiplications, and for the rest by
/// `in_fp32`, which sums and stores the whole product in fp32.
template <class View, class WView>
void expect_product_of(const baselines::ProductReference<View, WView>& reference, const baselines::Product& shape,
                       double budget, const std::function<void(float* y)>& in_fp32, Checker& check) {
  const std::int64_t n = shape.n;
  const double work = static_cast<double>(shape.m * n) * static_cast<double>(shape.k);
  const std::int64_t period = static_cast<std::int64_t>(work / budget) | 1;
  float* const wide = period > 1 ? check.scratch<float>(shape.m * n) : nullptr;
  if (period > 1) in_fp32(wide);
  const double* x = reduce_rows(check, shape.m, shape.k,
                                [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
                                  return reference.x_squares(row, first, end);
                                });
  const double* w =
      reduce_rows(check, n, shape.k, [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        return reference.w_squares(row, first, end);
      });
  expect(check, "y", shape.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const bool sampled = (row + col / 32) % period == 0;
    return Expected{.value = sampled ? reference.output(row, col) : wide[row * n + col],
                    .terms = sqrt(x[row] * w[col])};
  });
}

}  // namespace kernelmark::bench
