// What a thread knows of its part of a row, and how parts become the whole. A summary is a plain sum (float), a pair of
// sums (float2), a Peak or Exponentials. Merging is symmetric, so every lane ends with the same bits.
#pragma once

#include <cfloat>

#include "kernels/common/ptx.cuh"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// e^x
__device__ __forceinline__ float fast_exp(float x) { return ptx::exp2(x * 1.44269504F); }

/// The largest magnitude. Never NaN.
struct Peak {
  float value;
};

/// The denominator of a softmax, kept so that it cannot overflow.
struct alignas(8) Exponentials {
  float max;  ///< Never below -FLT_MAX: then no difference is -inf less -inf, and every finite value still counts.
  float sum;  ///< Of e^(x - max).

  [[nodiscard]] __device__ float sum_relative_to(float larger) const { return sum * fast_exp(max - larger); }
};

/// The summary of no elements.
template <class Summary>
__device__ __forceinline__ Summary nothing() {
  return {};
}

template <>
__device__ __forceinline__ Exponentials nothing() {
  return {-FLT_MAX, 0.0F};
}

__device__ __forceinline__ float merge(float a, float b) { return a + b; }

__device__ __forceinline__ float2 merge(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }

__device__ __forceinline__ Peak merge(Peak a, Peak b) { return {fmaxf(a.value, b.value)}; }

__device__ __forceinline__ Exponentials merge(Exponentials a, Exponentials b) {
  const float max = fmaxf(a.max, b.max);
  return {max, a.sum_relative_to(max) + b.sum_relative_to(max)};
}

/// Merges neighbours first, so that the depth is logarithmic.
template <int kCount, class Summary>
__device__ __forceinline__ Summary merge_tree(const Summary* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    return merge(merge_tree<kCount / 2>(values), merge_tree<kCount - kCount / 2>(values + kCount / 2));
  }
}

// Over each aligned group of `kWidth` lanes.

template <int kWidth>
__device__ __forceinline__ float max_of_lanes(float value) {
  if constexpr (kWidth == kWarpSize) {
    // One instruction, but for integers only. With the magnitude of negatives flipped, floats order as integers do.
    const auto flip = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    return __int_as_float(flip(__reduce_max_sync(kWholeWarp, flip(__float_as_int(value)))));
  } else {
#pragma unroll
    for (int step = kWidth / 2; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(kWholeWarp, value, step));
    return value;
  }
}

template <int kWidth>
__device__ __forceinline__ float merge_lanes(float value) {
#pragma unroll
  for (int step = kWidth / 2; step > 0; step /= 2) value += __shfl_xor_sync(kWholeWarp, value, step);
  return value;
}

template <int kWidth>
__device__ __forceinline__ float2 merge_lanes(float2 value) {
  return {merge_lanes<kWidth>(value.x), merge_lanes<kWidth>(value.y)};
}

template <int kWidth>
__device__ __forceinline__ Peak merge_lanes(Peak peak) {
  return {max_of_lanes<kWidth>(peak.value)};
}

template <int kWidth>
__device__ __forceinline__ Exponentials merge_lanes(Exponentials value) {
  const float max = max_of_lanes<kWidth>(value.max);
  return {max, merge_lanes<kWidth>(value.sum_relative_to(max))};
}

}  // namespace kernelmark::detail
