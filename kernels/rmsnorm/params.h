#pragma once

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernels/common/row_layout.h"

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
  RowPrefetch prefetch{};
  bool pdl = false;
  bool constant_weights = false;  ///< Only with `pdl`.
};

/// With one of kPeeledLayouts, and with `p` in elements.
cudaError_t launch_peeled(const RmsNormParams& p, DType dtype, int layout, cudaStream_t stream);

/// Counted as above.
struct RmsNormBwdParams {
  const void* x = nullptr;
  const void* dy = nullptr;
  const void* weight = nullptr;
  void* dx = nullptr;
  std::int64_t x_stride = 0;
  std::int64_t dy_stride = 0;
  std::int64_t dx_stride = 0;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  float inverse_cols = 0;
  float eps = 0;
  float* partials = nullptr;         ///< A row of dw for each block.
  std::int64_t partials_stride = 0;  ///< In floats.
  RowPrefetch prefetch{};
  bool pdl = false;
};

}  // namespace kernelmark::detail
