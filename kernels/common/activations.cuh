#pragma once

#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

__device__ __forceinline__ float sigmoid(float x) { return ptx::reciprocal(1.0F + fast_exp(-x)); }

__device__ __forceinline__ float silu(float x) { return x * sigmoid(x); }

}  // namespace kernelmark::detail
