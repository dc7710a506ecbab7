// Element-wise kernels number their threads straight through all rows, in 32 bits so that finding the row is cheap.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

namespace kernelmark::detail {

/// Calls `launch(first_row, threads)` on runs of rows that each take fewer than 2^31 threads: almost always one run.
template <class Launch>
cudaError_t for_each_run_of_rows(std::int64_t rows, std::int64_t threads_per_row, const Launch& launch) {
  const std::int64_t most = INT32_MAX / threads_per_row;
  cudaError_t status = most > 0 ? cudaSuccess : cudaErrorInvalidValue;
  for (std::int64_t first = 0; first < rows && status == cudaSuccess; first += most) {
    status = launch(first, static_cast<unsigned>(std::min(most, rows - first) * threads_per_row));
  }
  return status;
}

}  // namespace kernelmark::detail
