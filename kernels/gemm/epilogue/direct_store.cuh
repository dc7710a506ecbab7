// The epilogue's store from registers straight to y, which may end anywhere and needs no alignment.
#pragma once

#include <cstdint>

#include "kernels/common/edges.cuh"
#include "kernels/common/sizes.h"
#include "kernels/gemm/epilogue/output_type.cuh"

namespace kernelmark::detail {

template <class T>
__device__ __forceinline__ void store_one(const GemmParams& p, int row, int col, float value) {
  with_output_type<T>(p, [&]<class Y>(Y) { row_of(static_cast<Y*>(p.y), row, p.y_stride)[col] = Y{value}; });
}

/// By a warp: the 16 x 8 outputs from y[first_row, first_col] on, as an MMA leaves them, as far as they exist.
template <class T>
__device__ __forceinline__ void store_fragment(const GemmParams& p, int first_row, int row_end, int first_col,
                                               const float* values) {
  const int col = first_col + threadIdx.x % 4 * 2;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = first_row + threadIdx.x % kWarpSize / 4 + 8 * half;
    if (row >= row_end || col >= p.n) continue;
    std::uint32_t word = 0;
    with_output_type<T>(p, [&]<class Y>(Y) { word = Word<Y>::pack(values + 2 * half); });
    std::uint16_t* y = row_of(static_cast<std::uint16_t*>(p.y), row, p.y_stride) + col;
    if (col + 1 < p.n && reinterpret_cast<std::uintptr_t>(y) % sizeof(std::uint32_t) == 0) {
      *reinterpret_cast<std::uint32_t*>(y) = word;
    } else {
      y[0] = word;
      if (col + 1 < p.n) y[1] = word >> 16;
    }
  }
}

}  // namespace kernelmark::detail
