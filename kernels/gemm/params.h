#pragma once

#include <cstdint>

#include "kernels/gemm/problem.h"

namespace kernelmark::detail {

/// Every scaling as one of blocks: where a scale is shared more widely, its step is 0. A slice is 128 of K, and a band
/// 128 rows of w.
struct ScaleParams {
  const float* x;
  const float* w;
  std::uint32_t x_row_step;
  std::uint32_t x_slice_step;
  std::uint32_t w_band_step;
  std::uint32_t w_slice_step;
  bool by_column;  ///< Except that `w` may have one for each column of y. Those are applied to the finished sums.
};

/// The product as the kernels see it. Coordinates and strides fit 32 bits, so that an offset is one multiplication.
struct GemmParams {
  int m;
  int n;
  int k;
  bool pdl;
  bool constant_weights;  ///< Only with `pdl`.
  bool y_is_bf16;
  std::uint32_t x_stride;
  std::uint32_t w_stride;
  const void* x;
  const void* w;
  void* y;
  std::uint32_t y_stride;
  ScaleParams scales;  ///< Of e4m3 factors.
};

inline GemmParams gemm_params(const GemmProblem& a) {
  const bool blocks = a.scaling == Scaling::kBlock;
  return {.m = static_cast<int>(a.m),
          .n = static_cast<int>(a.n),
          .k = static_cast<int>(a.k),
          .pdl = a.options.pdl,
          .constant_weights = a.options.pdl && a.options.constant_weights,
          .y_is_bf16 = a.dtype == DType::kBf16,
          .x_stride = static_cast<std::uint32_t>(a.x_stride),
          .w_stride = static_cast<std::uint32_t>(a.w_stride),
          .x = a.x,
          .w = a.w,
          .y = a.y,
          .y_stride = static_cast<std::uint32_t>(a.y_stride),
          .scales = {.x = a.x_scale,
                     .w = a.w_scale,
                     .x_row_step = a.scaling == Scaling::kTensor ? 0U : 1U,
                     .x_slice_step = static_cast<std::uint32_t>(blocks ? a.m : 0),
                     .w_band_step = static_cast<std::uint32_t>(blocks ? weight_scale_stride(a.k) : 0),
                     .w_slice_step = blocks ? 1U : 0U,
                     .by_column = a.scaling == Scaling::kRow && a.k > 0}};
}

}  // namespace kernelmark::detail
