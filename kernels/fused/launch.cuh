#pragma once

#include "kernels/common/launch.cuh"

namespace kernelmark::detail {

/// An SM must drain before it divides its L1 and shared memory anew, so kernels that overlap under PDL ask for the same
/// division. More shared memory than this leaves the GEMM too little L1 for its loads in flight.
template <class Params>
cudaError_t launch_in_chain(void (*kernel)(Params), const Grid& grid, const Params& params, cudaStream_t stream) {
  constexpr int kSharedPercent = 14;
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, kSharedPercent);
  return status == cudaSuccess ? launch(kernel, grid, params, stream) : status;
}

}  // namespace kernelmark::detail
