// Runs a step's chain on the library's kernels, or on the baselines.
#pragma once

#include <cstdint>
#include <map>

#include "baselines/attention/unfused.h"
#include "baselines/fused/unfused.h"
#include "baselines/moe/per_expert.h"
#include "bench/step/chain.h"

namespace kernelmark::bench {

/// For `options.workspace`: the activations, and then what the most demanding kernel needs.
std::int64_t library_workspace(const Chain& chain);
std::int64_t baseline_workspace(const Chain& chain);

cudaError_t launch_on_library(const Chain& chain, const LaunchOptions& options, cudaStream_t stream);

/// Each op's reference: cuBLASLt's first offers, CUB and Thrust, or on the host loops. One object serves one executor.
class BaselineChain {
 public:
  /// Throws Declined if cuBLASLt has no algorithm for a GEMM.
  cudaError_t operator()(const Chain& chain, const LaunchOptions& options, baselines::Executor executor);

 private:
  baselines::FirstOffers gemms_;
  baselines::UnfusedGemm fused_gemms_;
  baselines::PerExpertGemms experts_;
  std::map<DType, baselines::UnfusedAttention> attention_;
};

}  // namespace kernelmark::bench
