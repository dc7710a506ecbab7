#pragma once

#include <cstdint>

#include "baselines/common/fp8.cuh"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

/// Where the scale of each element of a matrix lies.
struct ScaleLayout {
  std::int64_t rows_together = 1;
  std::int64_t row_stride = 0;
  std::int64_t block_stride = 0;

  static constexpr ScaleLayout of_activations(Scaling scaling, std::int64_t rows) {
    return {1, scaling == Scaling::kTensor ? 0 : 1, scaling == Scaling::kBlock ? rows : 0};
  }

  static constexpr ScaleLayout of_weights(Scaling scaling, std::int64_t cols) {
    if (scaling == Scaling::kBlock) return {kScaleBlock, weight_scale_stride(cols), 1};
    return {1, scaling == Scaling::kRow ? 1 : 0, 0};
  }

  constexpr std::int64_t operator()(std::int64_t row, std::int64_t col) const {
    return row / rows_together * row_stride + col / kScaleBlock * block_stride;
  }
};

/// What a factor's elements stand for.
struct ScaledView {
  Product::Matrix<const void> matrix;
  ScaleLayout layout;

  static ScaledView x_of(const Product& p) {
    return {p.x, ScaleLayout::of_activations(p.scaling.value_or(Scaling::kTensor), p.m)};
  }

  static ScaledView w_of(const Product& p) {
    ScaleLayout layout = ScaleLayout::of_weights(p.scaling.value_or(Scaling::kTensor), p.k);
    if (p.scaling == Scaling::kBlock && p.w_scale_stride != 0) layout.row_stride = p.w_scale_stride;
    return {p.w, layout};
  }

  __host__ __device__ float scale(std::int64_t row, std::int64_t col) const {
    return matrix.scale == nullptr ? 1 : matrix.scale[layout(row, col)];
  }

  __host__ __device__ __attribute__((noinline)) double operator()(std::int64_t row, std::int64_t col) const {
    return double{load_any(matrix.dtype, matrix.data, row * matrix.stride + col)} * scale(row, col);
  }
};

}  // namespace kernelmark::baselines
