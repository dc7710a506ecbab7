#pragma once

#include <cstdint>

#include "kernels/gemm/problem.h"

namespace kernelmark::detail {

/// Every FP8 scaling as one of blocks: where a scale is shared more widely, its step is 0.
struct ScaleParams {
  const float* x;
  const float* w;
  std::uint32_t x_row_step;
  std::uint32_t x_k_step;      ///< For each k-block of 128.
  std::uint32_t w_block_step;  ///< For each 128 rows of w.
  std::uint32_t w_k_step;
  std::uint32_t w_group_step;  ///< For each matrix of w, in a grouped GEMM.
  bool by_column;              ///< Instead, `w` has a scale for each column of y, which the epilogue applies.
};

/// The GEMM as the kernels see it. Coordinates and strides fit 32 bits, so that an offset is one multiplication.
struct GemmParams {
  int m;
  int n;
  int k;
  bool pdl;
  bool constant_weights;  ///< Only with `pdl`.
  bool y_is_bf16;
  const std::uint16_t* bias;  ///< Of y's type, or null.
  std::uint32_t x_stride;
  std::uint32_t w_stride;
  const void* x;
  const void* w;
  void* y;
  std::uint32_t y_stride;
  ScaleParams scales;  ///< Of e4m3 operands.
};

inline GemmParams gemm_params(const GemmProblem& a) {
  const bool blocks = a.scaling == Scaling::kBlock;
  return {.m = static_cast<int>(a.m),
          .n = static_cast<int>(a.n),
          .k = static_cast<int>(a.k),
          .pdl = a.options.pdl,
          .constant_weights = a.options.pdl && a.options.constant_weights,
          .y_is_bf16 = a.dtype == DType::kBf16,
          .bias = static_cast<const std::uint16_t*>(a.bias),
          .x_stride = static_cast<std::uint32_t>(a.x_stride),
          .w_stride = static_cast<std::uint32_t>(a.w_stride),
          .x = a.x,
          .w = a.w,
          .y = a.y,
          .y_stride = static_cast<std::uint32_t>(a.y_stride),
          .scales = {.x = a.x_scale,
                     .w = a.w_scale,
                     .x_row_step = a.scaling == Scaling::kTensor ? 0U : 1U,
                     .x_k_step = static_cast<std::uint32_t>(blocks ? a.m : 0),
                     .w_block_step = static_cast<std::uint32_t>(blocks ? a.w_scale_stride : 0),
                     .w_k_step = blocks ? 1U : 0U,
                     .w_group_step = static_cast<std::uint32_t>(blocks ? scale_blocks(a.n) * a.w_scale_stride : 1),
                     .by_column = a.scaling == Scaling::kRow && a.k > 0}};
}

}  // namespace kernelmark::detail
