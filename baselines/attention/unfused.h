#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "baselines/matmul/first_offers.h"
#include "kernelmark/attention.h"

namespace kernelmark::baselines {

/// Attention as two batched products round a softmax in fp32, a chunk of sequences and queries at a time. Paged,
/// ragged or FP8 sequences are first gathered, and padded to the longest there may be. One object serves one shape on
/// one executor.
class UnfusedAttention {
 public:
  /// About the most elements in a chunk's scores, and in its gathered keys.
  static constexpr std::int64_t kChunkElements = 64 << 20;

  /// `working` is the dtype of the products' factors, and of y.
  explicit UnfusedAttention(DType working, std::int64_t chunk_elements = kChunkElements)
      : working_(working), chunk_elements_(chunk_elements) {}

  /// That it needs in `options.workspace`, aligned to 256. It looks at the sizes, and whether `sinks` is null.
  [[nodiscard]] std::int64_t workspace_bytes(const AttentionArgs& args) const;

  /// Can be captured in a graph. Throws if cuBLASLt fails.
  cudaError_t operator()(const AttentionArgs& args, Executor executor);

 private:
  DType working_;
  std::int64_t chunk_elements_;
  FirstOffers multiply_;
};

}  // namespace kernelmark::baselines
