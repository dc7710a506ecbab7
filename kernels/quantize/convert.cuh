// What the quantizing kernels have in common: their parameters, and the arithmetic that fp8.h prescribes.
#pragma once

#include <cuda_fp8.h>

#include <cfloat>
#include <cstdint>

#include "kernelmark/fp8.h"
#include "kernels/common/access.cuh"
#include "kernels/common/divisor.h"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// The width and the strides count accesses: eight elements, or one in the kernel that takes any alignment.
struct QuantizeParams {
  const void* x;
  void* q;
  float* scale;
  std::uint32_t x_stride;
  std::uint32_t q_stride;
  std::uint32_t width;
  std::uint32_t rows;
  Divisor groups_per_row;
  unsigned groups;
  Scaling scaling;
  bool e5m2;
  bool pdl;
  float* amax;
};

template <class T>
__device__ __forceinline__ Peak peak_of(uint4 bits) {
  constexpr std::uint32_t kNoSigns = 0x7fff7fffU;
  const uint4 magnitudes = {bits.x & kNoSigns, bits.y & kNoSigns, bits.z & kNoSigns, bits.w & kNoSigns};
  return {fmaxf(VectorAccess<T>::largest(magnitudes), 0.0F)};
}

__device__ __forceinline__ float e4m3_scale_for(float largest) {
  return fmaxf(largest * (1 / largest_value(DType::kE4m3)), FLT_MIN);
}

__device__ __forceinline__ float scale_for(const QuantizeParams& p, Peak peak) {
  return fmaxf(peak.value * (p.e5m2 ? 1 / largest_value(DType::kE5m2) : 1 / largest_value(DType::kE4m3)), FLT_MIN);
}

/// The order does not matter to a maximum, and magnitudes order as their bits do.
__device__ __forceinline__ void raise_amax(const QuantizeParams& p, Peak peak) {
  atomicMax(reinterpret_cast<int*>(p.amax), __float_as_int(peak.value));
}

__device__ __forceinline__ std::uint32_t pair_to_fp8(float first, float second, bool e5m2) {
  return __nv_cvt_float2_to_fp8x2({first, second}, __NV_SATFINITE, e5m2 ? __NV_E5M2 : __NV_E4M3);
}

template <class T>
__device__ __forceinline__ uint2 vector_to_fp8(uint4 bits, float factor, bool e5m2) {
  const auto x = VectorAccess<T>::unpack(bits);
  const auto pair = [&](int i) { return pair_to_fp8(x[i] * factor, x[i + 1] * factor, e5m2); };
  return {pair(0) | pair(2) << 16, pair(4) | pair(6) << 16};
}

}  // namespace kernelmark::detail
