// Elements whose type is known only at run time. Slow and plain, for references and checks. FP8 is in fp8.cuh, so that
// the timed baselines of other families do not pay for its branch.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>

#include "baselines/common/expected.h"
#include "kernelmark/dtype.h"

namespace kernelmark::baselines {

/// One branch, and then selects: with a branch to each dtype, loops over this take nvcc 13.0 minutes, or for ever.
__host__ __device__ inline float load(DType dtype, const void* data, std::int64_t index) {
  if (dtype != DType::kFp32 && dtype != DType::kInt32) {
    const std::uint16_t bits = static_cast<const std::uint16_t*>(data)[index];
    const float as_fp16 = __half2float(__ushort_as_half(bits));
    const float as_bf16 = __bfloat162float(__ushort_as_bfloat16(bits));
    return dtype == DType::kFp16 ? as_fp16 : as_bf16;
  }
  const float as_fp32 = static_cast<const float*>(data)[index];
  const std::int32_t as_int32 = static_cast<const std::int32_t*>(data)[index];
  return dtype == DType::kInt32 ? static_cast<float>(as_int32) : as_fp32;
}

/// Rounds to nearest.
__host__ __device__ inline void store(DType dtype, void* data, std::int64_t index, float value) {
  if (dtype == DType::kFp16) static_cast<__half*>(data)[index] = __float2half(value);
  if (dtype == DType::kBf16) static_cast<__nv_bfloat16*>(data)[index] = __float2bfloat16(value);
  if (dtype == DType::kFp32) static_cast<float*>(data)[index] = value;
  if (dtype == DType::kInt32) static_cast<std::int32_t*>(data)[index] = static_cast<std::int32_t>(rintf(value));
}

__host__ __device__ inline float round_to(DType dtype, float value) {
  if (dtype == DType::kFp16) return __half2float(__float2half(value));
  if (dtype == DType::kBf16) return __bfloat162float(__float2bfloat16(value));
  return dtype == DType::kInt32 ? rintf(value) : value;
}

/// A row-major matrix.
struct Elements {
  DType dtype;
  const void* data;
  std::int64_t stride;

  __host__ __device__ float operator()(std::int64_t row, std::int64_t col) const {
    return load(dtype, data, row * stride + col);
  }
};

/// The same, read as float64.
struct MatrixView {
  DType dtype;
  const void* data;
  std::int64_t stride;

  // Inlined at each use in a reference, it would only slow the build.
  __host__ __device__ __attribute__((noinline)) double operator()(std::int64_t row, std::int64_t col) const {
    return load(dtype, data, row * stride + col);
  }
};

}  // namespace kernelmark::baselines
