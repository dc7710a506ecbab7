#pragma once

#include "kernels/quantize/convert.cuh"

namespace kernelmark::detail {

struct QuantizedVector {
  uint4 bits;  ///< 16 of e4m3.
  float scale;
};

/// By a whole warp, of which each eight lanes hold one block of 128 elements. Bit for bit as quantize does it.
template <class T>
__device__ __forceinline__ QuantizedVector quantize_block(const uint4 (&x)[2]) {
  float largest = fmaxf(peak_of<T>(x[0]).value, peak_of<T>(x[1]).value);
#pragma unroll
  for (int distance = 1; distance < 8; distance *= 2)
    largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, distance));
  const float scale = e4m3_scale_for(largest);
  const float factor = __frcp_rn(scale);
  const uint2 low = vector_to_fp8<T>(x[0], factor, /*e5m2=*/false);
  const uint2 high = vector_to_fp8<T>(x[1], factor, /*e5m2=*/false);
  return {{low.x, low.y, high.x, high.y}, scale};
}

}  // namespace kernelmark::detail
