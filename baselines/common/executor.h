#pragma once

#include <cuda_runtime_api.h>

namespace kernelmark::baselines {

/// Where code that is written once for both runs: on the host, or queued on a stream.
struct Executor {
  bool on_gpu = false;
  cudaStream_t stream = nullptr;

  static Executor host() { return {}; }
  static Executor gpu(cudaStream_t stream) { return {.on_gpu = true, .stream = stream}; }
};

}  // namespace kernelmark::baselines
