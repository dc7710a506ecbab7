#pragma once

namespace kernelmark::detail {

/// Adds up the partial sums of warps or blocks that shared K: values[0] + values[stride] + ..., in a fixed order, with
/// all loads in flight at once.
template <int kMaxCount>
__device__ __forceinline__ float strided_sum(const float* values, int stride, int count) {
  float sums[2] = {};
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) sums[i % 2] += i < count ? values[i * stride] : 0.0F;
  return sums[0] + sums[1];
}

}  // namespace kernelmark::detail
