#pragma once

#include "kernelmark/attention.h"
#include "kernels/common/dispatch.cuh"

namespace kernelmark::detail {

/// Calls `launch.operator()<T, kDim>()`.
template <class Launch>
cudaError_t dispatch_head(const AttentionArgs& a, const Launch& launch) {
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return a.dim == 64 ? launch.template operator()<T, 64>() : launch.template operator()<T, 128>();
  });
}

}  // namespace kernelmark::detail
