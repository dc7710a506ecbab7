#pragma once

#include <cstdint>

#include "kernelmark/rmsnorm.h"

namespace kernelmark::detail {

/// Both ops as their kernels see them: y = norm(x + residual) * weight, and the sum goes back to `residual`.
struct RmsNormParams {
  const void* x = nullptr;
  void* residual = nullptr;  ///< Null in plain rmsnorm.
  const void* weight = nullptr;
  void* y = nullptr;
  // Widths and strides count accesses: vectors or single elements, as the kernel reads them.
  std::int64_t x_stride = 0;
  std::int64_t residual_stride = 0;
  std::int64_t y_stride = 0;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  float inverse_cols = 0;
  float eps = 0;
  std::int64_t prefetch_rows = 0;     ///< Row r prefetches row r + prefetch_rows,
  std::int64_t prefetching_rows = 0;  ///< if r is below this.
  bool pdl = false;
  bool constant_weights = false;  ///< Only with `pdl`.
};

}  // namespace kernelmark::detail
