// Elements whose type is known only at run time. Slow and plain, for references and checks.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "kernelmark/dtype.h"

namespace kernelmark::baselines {

__host__ __device__ inline float load(DType dtype, const void* data, std::int64_t index) {
  if (dtype == DType::kFp16) return __half2float(static_cast<const __half*>(data)[index]);
  if (dtype == DType::kBf16) return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[index]);
  return static_cast<const float*>(data)[index];
}

/// Rounds to nearest.
__host__ __device__ inline void store(DType dtype, void* data, std::int64_t index, float value) {
  if (dtype == DType::kFp16) static_cast<__half*>(data)[index] = __float2half(value);
  if (dtype == DType::kBf16) static_cast<__nv_bfloat16*>(data)[index] = __float2bfloat16(value);
  if (dtype == DType::kFp32) static_cast<float*>(data)[index] = value;
}

__host__ __device__ inline float round_to(DType dtype, float value) {
  if (dtype == DType::kFp16) return __half2float(__float2half(value));
  if (dtype == DType::kBf16) return __bfloat162float(__float2bfloat16(value));
  return value;
}

/// A row-major matrix, read as float64.
struct MatrixView {
  DType dtype;
  const void* data;
  std::int64_t stride;

  // Inlined into a reference's loops, the tests of `dtype` can send nvcc 13.0's optimiser into an endless loop.
  __host__ __device__ __attribute__((noinline)) double operator()(std::int64_t row, std::int64_t col) const {
    return load(dtype, data, row * stride + col);
  }
};

}  // namespace kernelmark::baselines
