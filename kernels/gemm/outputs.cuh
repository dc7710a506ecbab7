// From partial sums to y, which may end anywhere and lie on no convenient boundary.
#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/e4m3.cuh"
#include "kernels/common/edges.cuh"
#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// values[0] + values[stride] + ..., with all loads in flight at once.
template <int kMaxCount>
__device__ __forceinline__ float strided_sum(const float* values, int stride, int count) {
  float sums[2] = {};
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) sums[i % 2] += i < count ? values[i * stride] : 0.0F;
  return sums[0] + sums[1];
}

/// Calls `write(Y{})` with y's type. That is the factors' type T; or, for e4m3, one kernel serves both.
template <class T, class Write>
__device__ __forceinline__ void with_output_type(const GemmParams& p, const Write& write) {
  if constexpr (kIsE4m3<T>) {
    p.y_is_bf16 ? write(__nv_bfloat16{}) : write(__half{});
  } else {
    write(T{});
  }
}

template <class T>
__device__ __forceinline__ void store_one(const GemmParams& p, int row, int col, float sum) {
  with_output_type<T>(p, [&]<class Y>(Y) { row_of(static_cast<Y*>(p.y), row, p.y_stride)[col] = Y{sum}; });
}

/// y[row, col] and y[row, col + 1], as far as they exist.
template <class T>
__device__ __forceinline__ void store_pair(const GemmParams& p, int row, int col, float first, float second) {
  if (row >= p.m || col >= p.n) return;
  const float pair[] = {first, second};
  std::uint32_t word = 0;
  with_output_type<T>(p, [&]<class Y>(Y) { word = Word<Y>::pack(pair); });
  std::uint16_t* y = row_of(static_cast<std::uint16_t*>(p.y), row, p.y_stride) + col;
  if (col + 1 < p.n && reinterpret_cast<std::uintptr_t>(y) % sizeof(std::uint32_t) == 0) {
    *reinterpret_cast<std::uint32_t*>(y) = word;
  } else {
    y[0] = word;
    if (col + 1 < p.n) y[1] = word >> 16;
  }
}

}  // namespace kernelmark::detail
