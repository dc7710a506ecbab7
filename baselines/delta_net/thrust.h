// Thrust passes, on the GPU or on the host.
#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/delta_net.h"

namespace kernelmark::baselines {

cudaError_t thrust_causal_conv1d(const CausalConv1dArgs& args, Executor executor);

/// A thread to each column of a state, which it reads twice.
cudaError_t thrust_gated_delta(const GatedDeltaArgs& args, Executor executor);

std::int64_t thrust_gated_norm_workspace(std::int64_t tokens, std::int64_t heads, std::int64_t dim);

cudaError_t thrust_gated_norm(const GatedNormArgs& args, Executor executor);

}  // namespace kernelmark::baselines
