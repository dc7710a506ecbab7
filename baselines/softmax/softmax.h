#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/softmax.h"

namespace kernelmark::baselines {

// The textbook kernel, and the family's reference: a block per row, CUB's reductions, and a walk over the row for each
// step of the formula.

cudaError_t cub_softmax(const SoftmaxArgs& args, cudaStream_t stream);

cudaError_t cub_softmax_bwd(const SoftmaxBwdArgs& args, cudaStream_t stream);

// Nothing fused: Thrust passes, on the GPU or on the host.

/// The workspace that both functions need.
std::int64_t thrust_softmax_workspace(std::int64_t rows, std::int64_t cols);

cudaError_t thrust_softmax(const SoftmaxArgs& args, Executor executor);

cudaError_t thrust_softmax_bwd(const SoftmaxBwdArgs& args, Executor executor);

}  // namespace kernelmark::baselines
