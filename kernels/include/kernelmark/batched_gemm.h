// A GEMM for each head, in fp16 and bf16: how MLA's decode step absorbs kv_b into its queries and its output.
//
// It sums in fp32 in a fixed order, rounds each result once, allocates nothing, never synchronises, needs no workspace
// and can be captured in a graph.
//
// Strides count elements. n and k are multiples of 8, and every row starts on a multiple of 16 bytes. With no outputs
// nothing is launched. Anything else, any other dtype, a size that is negative or past 2^30, more than 65535 heads, a
// short stride and a null pointer give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct BatchedGemmArgs {
  DType dtype = DType::kBf16;
  std::int64_t heads = 0;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;  ///< [m, heads * k]
  std::int64_t x_stride = 0;
  const void* w = nullptr;  ///< [heads * n, k]: the weights.
  std::int64_t w_stride = 0;
  void* y = nullptr;  ///< [m, heads * n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
  /// Between the heads of y, where that is more than n: to leave room for each query's rope part.
  std::int64_t y_head_stride = 0;

  [[nodiscard]] constexpr std::int64_t y_head_cols() const { return y_head_stride != 0 ? y_head_stride : n; }
};

/// y[m, head, n] = x[m, head, k] w[head, n, k]^T
cudaError_t batched_gemm(const BatchedGemmArgs& args, cudaStream_t stream);

}  // namespace kernelmark
