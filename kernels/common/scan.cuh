// Inclusive prefix sums, in a fixed order.
#pragma once

#include "kernels/common/sizes.h"

namespace kernelmark::detail {

template <class Number>
__device__ __forceinline__ Number scan_lanes(Number value) {
#pragma unroll
  for (int step = 1; step < kWarpSize; step *= 2) {
    const Number below = __shfl_up_sync(kWholeWarp, value, step);
    if (threadIdx.x % kWarpSize >= step) value += below;
  }
  return value;
}

/// The block must pass a barrier between two calls.
template <int kThreads, class Number>
__device__ __forceinline__ Number scan_block(Number value) {
  __shared__ Number of_warps[kThreads / kWarpSize];
  value = scan_lanes(value);
  if (threadIdx.x % kWarpSize == kWarpSize - 1) of_warps[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  Number before = 0;
#pragma unroll
  for (int warp = 0; warp < kThreads / kWarpSize - 1; ++warp)
    before += warp < threadIdx.x / kWarpSize ? of_warps[warp] : 0;
  return before + value;
}

}  // namespace kernelmark::detail
