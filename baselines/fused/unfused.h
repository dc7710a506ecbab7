// The fused ops as a pass for each of their parts, on the GPU or on the host.
#pragma once

#include <cstdint>

#include "baselines/matmul/first_offers.h"
#include "kernelmark/fused.h"

namespace kernelmark::baselines {

/// The norm, cuBLASLt's first offer with a result in fp32, and a pass for the epilogue.
class UnfusedGemm {
 public:
  static std::int64_t workspace_bytes(const FusedGemmArgs& args);
  static std::int64_t workspace_bytes(const QkvRopeCacheArgs& args);

  cudaError_t operator()(const FusedGemmArgs& args, Executor executor);

  /// The projection is rounded, and then goes through thrust_rope_cache().
  cudaError_t operator()(const QkvRopeCacheArgs& args, Executor executor);

 private:
  FirstOffers multiply_;
};

std::int64_t thrust_rope_cache_workspace(const RopeCacheArgs& args);
cudaError_t thrust_rope_cache(const RopeCacheArgs& args, Executor executor);

std::int64_t thrust_norm_quantize_workspace(std::int64_t rows, std::int64_t cols);
cudaError_t thrust_norm_quantize(const AddRmsNormQuantizeArgs& args, Executor executor);

}  // namespace kernelmark::baselines
