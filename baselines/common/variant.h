#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string>

namespace kernelmark::baselines {

/// What every implementation of an op is: its arguments and a stream in, work queued, a status out.
template <class Args>
using Launch = std::function<cudaError_t(const Args&, cudaStream_t)>;

/// One of several ways in which an implementation can serve a problem, such as a cuBLASLt algorithm.
template <class Args>
struct Variant {
  std::string label;
  Launch<Args> launch;
};

}  // namespace kernelmark::baselines
