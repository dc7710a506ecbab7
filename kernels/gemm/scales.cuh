// Where the kernels find the scales of e4m3 operands. Rows and columns past the end have those of the last one.
#pragma once

#include <cstdint>

#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// What a mainloop leaves to the epilogue: nothing, w's scales if it has one for each row, or all tensor and row
/// scales.
enum class ScalesLeft { kNone, kOfColumns, kAll };

/// The scales of one row of x or w.
struct ScalesAlongK {
  const float* first;
  std::uint32_t step;

  [[nodiscard]] __device__ const float* at(std::uint32_t k_block) const {
    return first + std::uint64_t{k_block} * step;
  }
};

__device__ __forceinline__ ScalesAlongK x_scales(const GemmParams& p, int row) {
  return {p.scales.x + min(row, p.m - 1) * p.scales.x_row_step, p.scales.x_k_step};
}

static __device__ const float kUnitScale = 1.0F;

/// 1 where w has a scale for each row: the epilogue applies those.
__device__ __forceinline__ ScalesAlongK w_scales(const GemmParams& p, int col, int group = 0) {
  const std::uint32_t block = min(col, p.n - 1) / static_cast<std::uint32_t>(kScaleBlock);
  const float* first = p.scales.w + std::uint64_t{block} * p.scales.w_block_step + group * p.scales.w_group_step;
  return {p.scales.by_column ? &kUnitScale : first, p.scales.w_k_step};
}

}  // namespace kernelmark::detail
