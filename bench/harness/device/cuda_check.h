#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace kernelmark::bench {

/// Such as "cudaErrorInvalidValue (invalid argument)".
inline std::string describe(cudaError_t status) {
  return std::string(cudaGetErrorName(status)) + " (" + cudaGetErrorString(status) + ")";
}

inline void check_cuda(cudaError_t status, const char* file, int line, const char* call) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(describe(status) + " from " + call + " at " + file + ":" + std::to_string(line));
}

}  // namespace kernelmark::bench

#define KERNELMARK_CUDA(call) ::kernelmark::bench::check_cuda((call), __FILE__, __LINE__, #call)
