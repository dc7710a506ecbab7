// Split-KV's second kernel: merges the partial states in the workspace. Its time is mostly latency, so each thread has
// a few loads, all in flight at once.
//
// Grid: blocks that share the items x 1 x sequences. Under stream-K, z counts the workers instead, and the blocks of
// all workers that began in the middle of a sequence share it: the more splits there are, the more blocks merge them.
// Threads: items x the shares of an item's splits.
// Shared memory: each thread's state, where an item has more than one.
#pragma once

#include "kernels/attention/partial_state.cuh"

namespace kernelmark::detail {

inline constexpr int kMergeThreads = 256;
inline constexpr int kMergeBlocksPerSm = 2;

/// A thread with few splits to merge takes several items of a row.
constexpr int items_per_merge_thread(int splits) { return splits <= 2 ? 4 : splits <= 4 ? 2 : 1; }

__device__ __forceinline__ void await_partial_states() {
  ptx::griddepcontrol_wait();
  ptx::launch_dependents();
}

/// By one of the `blocks` that share the sequence.
template <class T, int kItems, bool kAwaits>
__device__ __forceinline__ void merge_sequence(const DecodeParams& d, const SplitSequence& split, unsigned block,
                                               unsigned blocks) {
  constexpr int kSplits = SplitDecode::kMergesPerThread / kItems;
  const unsigned shares = kItems > 1 ? 1 : (split.splits + kSplits - 1) / kSplits;
  const unsigned width = blockDim.x / shares;
  const unsigned share = threadIdx.x / width;
  const unsigned items = d.partials.rows * d.items_per_row.value();
  const unsigned item_hop = d.items_per_row.value() / kItems;

  for (unsigned first = block * width; first * kItems < items; first += blocks * width) {
    const unsigned own = (first + threadIdx.x - share * width) * kItems;
    const auto [row, place] = d.items_per_row.divide(min(own, items - kItems));
    const auto [query, head] = d.q_heads.divide(row);
    const unsigned item = place / kItems;
    SoftmaxState softmaxes[kSplits];
    float4 outs[kSplits][kItems];
    if (kAwaits) await_partial_states();
#pragma unroll
    for (int i = 0; i < kSplits; ++i) {
      const int number = share * kSplits + i;
      const int slot = number == 0 ? split.first_slot : split.later_slots + number;
      const unsigned at = slot * d.partials.rows + row;
      const bool exists = number < split.splits;
      softmaxes[i] = exists ? d.partials.softmaxes[at] : SoftmaxState{-FLT_MAX, 0};
#pragma unroll
      for (int j = 0; j < kItems; ++j)
        outs[i][j] = exists ? d.partials.outs[at * d.items_per_row.value() + item + j * item_hop] : float4{};
    }

    const Merger<kSplits> merge(kSplits, [&](int i) { return softmaxes[i]; });
    PartialState all{merge.softmax, merge([&](int i) { return outs[i][0]; })};
    if constexpr (kItems == 1) {
      if (shares > 1) {
        __shared__ PartialState states[kMergeThreads];
        if (first != block * width) __syncthreads();
        states[threadIdx.x] = all;
        __syncthreads();
        constexpr int kMost = SplitDecode::kMaxMergeThreads;
        if (share == 0) {
          all = shares <= kMost / 4   ? merge_states<kMost / 4>(states + threadIdx.x, width, shares)
                : shares <= kMost / 2 ? merge_states<kMost / 2>(states + threadIdx.x, width, shares)
                                      : merge_states<kMost>(states + threadIdx.x, width, shares);
        }
      }
    }
    if (share > 0 || own >= items) continue;
    const ResultRow<T> store(d.attention, split.sequence, {static_cast<int>(query), static_cast<int>(head)},
                             all.softmax, item == 0);
    store(item, all.out);
#pragma unroll
    for (int j = 1; j < kItems; ++j) store(item + j * item_hop, merge([&](int i) { return outs[i][j]; }));
  }
}

template <class T, bool kStreamK>
__global__ void __launch_bounds__(kMergeThreads, kMergeBlocksPerSm)
    attention_merge(const __grid_constant__ DecodeParams d) {
  const int fixed_slot = blockIdx.z * d.splits;
  SplitSequence split{static_cast<int>(blockIdx.z), d.splits, fixed_slot, fixed_slot};
  unsigned block = blockIdx.x;
  unsigned blocks = gridDim.x;
  if constexpr (kStreamK) {
    await_partial_states();
    split = d.partials.begun_in[blockIdx.z];
    if (split.splits == 0) return;
    block += (blockIdx.z - split.later_slots - 1) * blocks;
    blocks *= split.splits - 1;
  }
  switch (items_per_merge_thread(split.splits)) {
    case 1:
      return merge_sequence<T, 1, !kStreamK>(d, split, block, blocks);
    case 2:
      return merge_sequence<T, 2, !kStreamK>(d, split, block, blocks);
    default:
      return merge_sequence<T, 4, !kStreamK>(d, split, block, blocks);
  }
}

}  // namespace kernelmark::detail
