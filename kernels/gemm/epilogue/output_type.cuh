#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/e4m3.cuh"
#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// Calls `use(Y{})` with the type of y and the bias. That is the operands' type T; for e4m3, one kernel serves both.
template <class T, class Use>
__device__ __forceinline__ void with_output_type(const GemmParams& p, const Use& use) {
  if constexpr (kIsE4m3<T>) {
    p.y_is_bf16 ? use(__nv_bfloat16{}) : use(__half{});
  } else {
    use(T{});
  }
}

}  // namespace kernelmark::detail
