// Where the scales of e4m3 factors lie. Rows and columns past the end have those of the last one.
#pragma once

#include <cstdint>

#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// A factor's scales along K.
struct SliceScales {
  const float* first;
  std::uint32_t step;

  [[nodiscard]] __device__ const float* at(std::uint32_t slice) const { return first + std::uint64_t{slice} * step; }
};

__device__ __forceinline__ SliceScales x_scales(const GemmParams& p, int row) {
  return {p.scales.x + min(row, p.m - 1) * p.scales.x_row_step, p.scales.x_slice_step};
}

static __device__ const float kUnitScale = 1.0F;

__device__ __forceinline__ SliceScales w_scales(const GemmParams& p, int col) {
  const std::uint32_t band = min(col, p.n - 1) / static_cast<std::uint32_t>(kScaleBlock);
  return {p.scales.by_column ? &kUnitScale : p.scales.w + band * p.scales.w_band_step, p.scales.w_slice_step};
}

/// Only where `by_column`.
__device__ __forceinline__ const float* column_scale(const GemmParams& p, int col) {
  return p.scales.w + min(col, p.n - 1);
}

}  // namespace kernelmark::detail
