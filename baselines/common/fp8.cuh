// FP8 elements, through the toolkit's conversions, which work on the host and on any card.
#pragma once

#include <cuda_fp8.h>

#include <cstdint>

#include "baselines/common/elements.cuh"

namespace kernelmark::baselines {

constexpr __nv_fp8_interpretation_t interpretation_of(DType format) {
  return format == DType::kE4m3 ? __NV_E4M3 : __NV_E5M2;
}

/// Rounds to nearest, and saturates.
__host__ __device__ inline std::uint8_t encode_fp8(DType format, float value) {
  return __nv_cvt_float_to_fp8(value, __NV_SATFINITE, interpretation_of(format));
}

__host__ __device__ inline float decode_fp8(DType format, std::uint8_t bits) {
  return __half2float(__nv_cvt_fp8_to_halfraw(bits, interpretation_of(format)));
}

// The same for any dtype of one byte.

__host__ __device__ inline std::uint8_t encode_byte(DType dtype, float value) {
  return is_fp8(dtype) ? encode_fp8(dtype, value) : static_cast<std::uint8_t>(rintf(value));
}

__host__ __device__ inline float decode_byte(DType dtype, std::uint8_t bits) {
  return is_fp8(dtype) ? decode_fp8(dtype, bits) : static_cast<float>(bits);
}

// load(), store() and round_to() for every dtype.

__host__ __device__ inline float load_any(DType dtype, const void* data, std::int64_t index) {
  return size_of(dtype) == 1 ? decode_byte(dtype, static_cast<const std::uint8_t*>(data)[index])
                             : load(dtype, data, index);
}

__host__ __device__ inline void store_any(DType dtype, void* data, std::int64_t index, float value) {
  if (size_of(dtype) > 1) return store(dtype, data, index, value);
  static_cast<std::uint8_t*>(data)[index] = encode_byte(dtype, value);
}

__host__ __device__ inline float round_to_any(DType dtype, float value) {
  return size_of(dtype) == 1 ? decode_byte(dtype, encode_byte(dtype, value)) : round_to(dtype, value);
}

}  // namespace kernelmark::baselines
