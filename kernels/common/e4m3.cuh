// e4m3 as an operand of GEMMs. fp16 holds each of its values exactly.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace kernelmark::detail {

/// Stands beside __half and __nv_bfloat16 as a kernel's type.
struct E4m3 {
  std::uint8_t bits;
};

template <class T>
inline constexpr bool kIsE4m3 = std::is_same_v<T, E4m3>;

/// The fp16 pair of an e4m3 pair.
__host__ __device__ inline std::uint32_t widen(std::uint16_t pair) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
  std::uint32_t wide;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(wide) : "h"(pair));
  return wide;
#else
  // With the fields moved into place, the value is 2^8 too small. Only NaN's carry into the top bit of the exponent.
  const std::uint32_t high_bytes = (pair & 0xffU) << 8 | (pair & 0xff00U) << 16;
  const std::uint32_t magnitudes = (high_bytes & 0x7f007f00U) >> 1;
  const std::uint32_t small = (high_bytes & 0x80008000U) | magnitudes | ((magnitudes + 0x00800080U) & 0x40004000U);
  const __half2_raw wide =
      __hmul2(__half2_raw{static_cast<std::uint16_t>(small), static_cast<std::uint16_t>(small >> 16)},
              __float2half2_rn(256.0F));
  return wide.x | std::uint32_t{wide.y} << 16;
#endif
}

#ifdef __CUDACC__
/// The same of two pairs. Split by a `mov`, the upper one needs no shift.
__device__ __forceinline__ uint2 widen_four(std::uint32_t four) {
  std::uint16_t low = 0;
  std::uint16_t high = 0;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(four));
  return {widen(low), widen(high)};
}
#endif

}  // namespace kernelmark::detail
