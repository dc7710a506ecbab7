#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/logits.h"

namespace kernelmark::baselines {

// The textbook sampler: sort each row, scan its probabilities, and search the running sums for the cuts and the draw.

/// CUB's radix sort takes all rows at once, and counts them in 32 bits.
inline constexpr std::int64_t kMostSortedLogits = INT32_MAX;

std::int64_t cub_sample_workspace(std::int64_t rows, std::int64_t cols);

cudaError_t cub_sample(const SampleArgs& args, cudaStream_t stream);

void sample_on_host(const SampleArgs& args);

/// A block per row, CUB's reductions, and a walk over the row for each step of the formula.
cudaError_t cub_cross_entropy(const CrossEntropyArgs& args, cudaStream_t stream);

std::int64_t thrust_cross_entropy_workspace(std::int64_t rows, std::int64_t cols);

/// Nothing fused: Thrust passes, on the GPU or on the host.
cudaError_t thrust_cross_entropy(const CrossEntropyArgs& args, Executor executor);

}  // namespace kernelmark::baselines
