// A matrix-vector product that skips the weights of small activations, as in TEAL (arXiv 2408.14690).
//
// One launch, which sums in fp32 in a fixed order and rounds each result once: the same arguments give the same bits on
// the same card. It allocates nothing, never synchronises, needs no workspace and can be captured in a graph.
//
// Any n, k, stride and element-aligned pointer is served; the fast path needs `w`, its stride and `n` to be multiples
// of 16 bytes. With n = 0 nothing is launched, and k = 0 gives zeros. These give cudaErrorInvalidValue: a negative
// size, a size or stride above 2^30, a short stride, a null or misaligned pointer, a negative or NaN threshold, and a
// dtype other than fp16 and bf16.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct SparseGemvArgs {
  DType dtype = DType::kFp16;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;    ///< [k]
  const void* w = nullptr;    ///< [k, n]: the transpose of gemm's, so that a skipped k is a skipped row.
  std::int64_t w_stride = 0;  ///< In elements.
  void* y = nullptr;          ///< [n]. Overlaps no input.
  float threshold = 0;
  LaunchOptions options{};
};

/// y = the sum of x[i] w[i, :] over each i with |x[i]| > threshold.
///
/// An x[i] equal to the threshold is dropped. A NaN in x is kept, and reaches every output. What the dropped rows hold
/// does not matter.
cudaError_t sparse_gemv(const SparseGemvArgs& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> sparse_gemv_configs(const SparseGemvArgs& args);

}  // namespace kernelmark
