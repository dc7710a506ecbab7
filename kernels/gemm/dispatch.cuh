#pragma once

#include "kernels/common/dispatch.cuh"
#include "kernels/common/e4m3.cuh"
#include "kernels/gemm/problem.h"

namespace kernelmark::detail {

/// Calls `launch.operator()<T>()` with the type of x and w.
template <class Launch>
cudaError_t dispatch_operands(const GemmProblem& a, const Launch& launch) {
  return a.fp8 ? launch.template operator()<E4m3>() : dispatch_16_bits(a.dtype, launch);
}

/// Calls `launch.operator()<T, kBlockScales>()`.
template <class Launch>
cudaError_t dispatch_scaling(const GemmProblem& a, const Launch& launch) {
  if (a.has_block_scales()) return launch.template operator()<E4m3, true>();
  return dispatch_operands(a, [&]<class T>() { return launch.template operator()<T, false>(); });
}

}  // namespace kernelmark::detail
