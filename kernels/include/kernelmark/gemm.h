// The GEMM of a linear layer, in fp16 and bf16.
//
// It sums in fp32 in a fixed order, rounds each result once, and gives the same bits for the same arguments on the same
// card. It allocates nothing, never synchronises, needs no workspace and can be captured in a graph.
//
// Strides count elements and are at least a row's length. Any size and stride up to 2^30 and any element-aligned
// pointer is served; the fast paths need the rows of x and w to start and end on multiples of 16 bytes. With m or n of
// 0 nothing is launched, and with k of 0 y becomes the bias, or 0. A negative or larger size, a short stride, a null or
// misaligned pointer and any other dtype give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct GemmArgs {
  DType dtype = DType::kBf16;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;  ///< [m, k]
  std::int64_t x_stride = 0;
  const void* w = nullptr;  ///< [n, k]: the weights.
  std::int64_t w_stride = 0;
  void* y = nullptr;  ///< [m, n]. Shares no element with `x` or `w`.
  std::int64_t y_stride = 0;
  LaunchOptions options{};
  const void* bias = nullptr;  ///< [n], or none. Added in fp32, before the rounding. Shares no element with `y`.
};

/// y = x w^T + bias
cudaError_t gemm(const GemmArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> gemm_configs(const GemmArgs& args);

}  // namespace kernelmark
