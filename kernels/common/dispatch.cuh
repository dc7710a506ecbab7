// From run-time choices to template arguments.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernelmark/dtype.h"
#include "kernels/common/access.cuh"

namespace kernelmark::detail {

/// Calls `launch.operator()<T>()` with the C++ type of `dtype`, if that is fp16 or bf16.
template <class Launch>
cudaError_t dispatch_16_bits(DType dtype, const Launch& launch) {
  if (dtype == DType::kFp16) return launch.template operator()<__half>();
  if (dtype == DType::kBf16) return launch.template operator()<__nv_bfloat16>();
  return cudaErrorInvalidValue;
}

/// The same for every dtype.
template <class Launch>
cudaError_t dispatch_dtype(DType dtype, const Launch& launch) {
  return dtype == DType::kFp32 ? launch.template operator()<float>() : dispatch_16_bits(dtype, launch);
}

/// Calls `launch.operator()<Access>()` with the vector or the scalar access to T.
template <class T, class Launch>
cudaError_t dispatch_access(bool in_vectors, const Launch& launch) {
  return in_vectors ? launch.template operator()<VectorAccess<T>>() : launch.template operator()<ScalarAccess<T>>();
}

/// Calls `launch.operator()<index>()`, for an index below `kCount`.
template <int kCount, class Launch>
cudaError_t dispatch_index(int index, const Launch& launch) {
  if constexpr (kCount == 0) {
    return cudaErrorInvalidValue;
  } else {
    return index == kCount - 1 ? launch.template operator()<kCount - 1>() : dispatch_index<kCount - 1>(index, launch);
  }
}

}  // namespace kernelmark::detail
