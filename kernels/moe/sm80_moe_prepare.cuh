// What precedes a MoE layer's grouped GEMMs, in one launch: a counting sort of the slots by expert, and for FP8 the
// quantization of x.
//
// Grid: the sort's blocks, and then the quantizer's. Each of the sort's owns a range of experts and reads every id, so
// none waits for another.
// Shared memory: a cursor for each expert of the range.
#pragma once

#include "kernelmark/moe.h"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/moe/params.h"
#include "kernels/moe/quantize_block.cuh"

namespace kernelmark::detail {

struct MoePrepareParams {
  Routing routing;
  SortedSlots sorted;
  int slots;
  Divisor top;
  int sort_blocks;
  int experts_per_block;  ///< At most a block's threads.
  bool pdl;               ///< It lets the next launch start early, even if it was itself no dependent one.

  // Of the quantizer, whose threads take 16 elements each.
  const void* x;
  std::uint32_t x_stride;
  int tokens;
  Divisor threads_per_token;
  uint4* q;
  float* q_scale;
};

inline constexpr int kSlotsAtOnce = 8;

/// visit(first, experts) for all slots: a thread's next kSlotsAtOnce, which lie a block's threads apart.
template <class Visit>
__device__ __forceinline__ void for_each_batch(const MoePrepareParams& p, const Visit& visit) {
  for (int first = threadIdx.x; first < p.slots; first += kSlotsAtOnce * blockDim.x) {
    std::uint32_t experts[kSlotsAtOnce];
#pragma unroll
    for (int i = 0; i < kSlotsAtOnce; ++i) {
      const int slot = first + i * blockDim.x;
      experts[i] = slot < p.slots ? p.routing.expert_of(slot) : UINT32_MAX;
    }
    visit(first, experts);
  }
}

__device__ __forceinline__ void sort_slots(const MoePrepareParams& p) {
  __shared__ int cursors[kMaxExperts];
  __shared__ int warp_sums[kWarpSize];
  const unsigned thread = threadIdx.x;
  const unsigned lane = thread % kWarpSize;
  const unsigned first = blockIdx.x * p.experts_per_block;
  const unsigned owned = min(static_cast<unsigned>(p.experts_per_block), p.routing.experts - first);
  cursors[thread] = 0;
  __syncthreads();
  ptx::wait_and_launch_dependents_if(p.pdl);

  // Count the slots of each own expert, and those of all lower ones.
  int lower = 0;
  for_each_batch(p, [&](int first_slot, const auto& experts) {
#pragma unroll
    for (int i = 0; i < kSlotsAtOnce; ++i) {
      lower += experts[i] < first;
      if (experts[i] - first >= owned) continue;
      atomicAdd(cursors + (experts[i] - first), 1);
      ptx::prefetch_to_l2(p.routing.weights + first_slot + i * blockDim.x);
    }
  });
  __shared__ int warp_lowers[kWarpSize];
  lower = __reduce_add_sync(kWholeWarp, lower);
  if (lane == 0) warp_lowers[thread / kWarpSize] = lower;
  __syncthreads();

  // Exclusive prefix sum, a thread for each expert.
  const int count = cursors[thread];
  if (thread < owned) p.sorted.counts[first + thread] = count;
  int sum = count;
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int before = __shfl_up_sync(kWholeWarp, sum, distance);
    if (lane >= distance) sum += before;
  }
  if (lane == kWarpSize - 1) warp_sums[thread / kWarpSize] = sum;
  __syncthreads();
  const int earlier =
      (lane < blockDim.x / kWarpSize ? warp_lowers[lane] : 0) + (lane < thread / kWarpSize ? warp_sums[lane] : 0);
  cursors[thread] = __reduce_add_sync(kWholeWarp, earlier) + sum - count;
  __syncthreads();

  // Scatter. A thread owns few of its slots, so it goes through only those.
  for_each_batch(p, [&](int first_slot, const auto& experts) {
    unsigned own = 0;
#pragma unroll
    for (int i = 0; i < kSlotsAtOnce; ++i) own |= unsigned{experts[i] - first < owned} << i;
    for (; own != 0; own &= own - 1) {
      const int slot = first_slot + (__ffs(own) - 1) * blockDim.x;
      const float weight = __ldg(p.routing.weights + slot);
      const int row = atomicAdd(cursors + (p.routing.expert_of(slot) - first), 1);
      p.sorted.slots[row] = slot;
      p.sorted.tokens[row] = p.top.quotient(slot);
      p.sorted.weights[row] = weight;
    }
  });
}

template <class T>
__device__ __forceinline__ void quantize_tokens(const MoePrepareParams& p) {
  const unsigned thread = (blockIdx.x - p.sort_blocks) * blockDim.x + threadIdx.x;
  const auto [token, vector] = p.threads_per_token.divide(thread);
  const bool exists = token < p.tokens;
  const auto* from = reinterpret_cast<const uint4*>(row_of(static_cast<const T*>(p.x), token, p.x_stride)) + 2 * vector;
  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 x[2] = {};
  ptx::load_if(exists, x[0], from);
  ptx::load_if(exists, x[1], from + 1);
  const QuantizedVector q = quantize_block<T>(x);
  if (!exists) return;
  p.q[thread] = q.bits;
  if (vector % 8 == 0) row_of(p.q_scale, vector / 8, p.tokens)[token] = q.scale;
}

template <class T>
__global__ void __launch_bounds__(kMaxBlockThreads, 2) moe_prepare(const MoePrepareParams p) {
  blockIdx.x < p.sort_blocks ? sort_slots(p) : quantize_tokens<T>(p);
}

}  // namespace kernelmark::detail
