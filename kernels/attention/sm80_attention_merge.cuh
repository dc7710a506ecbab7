// Split-KV's second kernel: merges the partial states in the workspace. Its time is all latency, so each thread has a
// few loads, all in flight at once.
#pragma once

#include "kernels/attention/partial_state.cuh"

namespace kernelmark::detail {

/// The grid is query heads x 1 x sequences, and a block is dim / 4 x the threads that the splits are dealt out to.
template <class T, int kDim>
__global__ void __launch_bounds__(kDim / 4 * SplitDecode::kMaxMergeThreads, 1)
    attention_merge(const __grid_constant__ DecodeParams d) {
  __shared__ PartialState states[SplitDecode::kMaxMergeThreads][kDim / 4];
  const int first_split = threadIdx.y * SplitDecode::kMergesPerThread;
  const unsigned first = (blockIdx.z * gridDim.x + blockIdx.x) * d.splits + first_split;

  ptx::griddepcontrol_wait();
  ptx::launch_dependents();
  PartialState all = merge_states<SplitDecode::kMergesPerThread>(d.splits - first_split, [&](int i) {
    return PartialState{d.softmaxes[first + i], d.outs[(first + i) * (kDim / 4) + threadIdx.x]};
  });
  if (blockDim.y > 1) {
    states[threadIdx.y][threadIdx.x] = all;
    __syncthreads();
    if (threadIdx.y > 0) return;
    all = merge_states<SplitDecode::kMaxMergeThreads>(blockDim.y, [&](int i) { return states[i][threadIdx.x]; });
  }
  store_result<T>(d.attention, blockIdx.z, blockIdx.x * kDim + 4 * threadIdx.x, all);
}

}  // namespace kernelmark::detail
