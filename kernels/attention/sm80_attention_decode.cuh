// Split-KV decode attention (FlashDecoding), where the time is that of reading the cache once.
//
// Grid: (sequences x KV heads x blocks per group) x splits. The splits lie along y if they are a cluster, else along z.
// Warps: all alike, lanes x warps. The query heads of a GQA group are the rows of an MMA, so a KV head is read once for
// all of them. A sequence's tiles of 16 keys are dealt out round-robin to all warps that work on it, in one block or in
// many. Which tiles a warp gets does not depend on the length, so their pages are looked up while that loads.
// Shared memory: a cp.async pipeline for each warp, so that none waits for another; then the states from the cluster.
//
// The warps of a block merge their partial states through shared memory, and on Hopper the blocks of a cluster through
// DSMEM. Any others go through the workspace and a second kernel. Each merge has a fixed order.
#pragma once

#include "kernels/attention/partial_state.cuh"
#include "kernels/attention/sm80_warp_attention.cuh"
#include "kernels/common/ptx_cluster.cuh"

namespace kernelmark::detail {

/// A warp's pipeline stages, and once those are spent its partial states.
template <int kDim>
union WarpShared {
  KvTile<kDim> tiles[SplitDecode::kStages];
  struct {
    SoftmaxState softmax[kWarpQueries];
    alignas(16) float out[kWarpQueries][kDim + 8];  // Padded against bank conflicts.
  } states;
};

template <class T, int kDim, bool kAligned>
__global__ void __launch_bounds__(SplitDecode::kMaxWarps* kWarpSize, 1)
    attention_decode(const __grid_constant__ DecodeParams d) {
  constexpr int kStages = SplitDecode::kStages;
  const AttentionParams& p = d.attention;
  extern __shared__ __align__(128) uint4 shared[];  // Copies to rows that straddle lines are a tenth slower.
  __shared__ std::uint64_t all_arrived;
  auto* const of_warps = reinterpret_cast<WarpShared<kDim>*>(shared);
  auto& of_warp = of_warps[threadIdx.y];

  const auto [group, part] = d.blocks_per_group.divide(blockIdx.x);
  const auto [slot, kv_head] = d.kv_heads.divide(group);
  const int first_head = kv_head * p.group.value() + part * kWarpQueries;
  const int heads = min(p.group.value() - part * kWarpQueries, kWarpQueries);
  const bool in_cluster = gridDim.y > 1;
  const int split = blockIdx.y + blockIdx.z;
  const int thread = threadIdx.y * kWarpSize + threadIdx.x;
  const int first_token = (split * blockDim.y + threadIdx.y) * kTileKeys;
  const int hop = d.splits * blockDim.y * kTileKeys;

  // Prologue: fill the pipeline.
  if (p.pdl) ptx::griddepcontrol_wait();
  ptx::launch_dependents();
  const int sequence = d.by_length ? ending_with_the_shortest(p, slot) : slot;
  const int length = length_of(p, sequence);
  const TileLoader<T, kDim, kAligned, /*kReadOnce=*/true> loader(p, sequence, kv_head);
  int pages[kStages + 1];
#pragma unroll
  for (int i = 0; i <= kStages; ++i) pages[i] = loader.look_up(first_token + i * hop);
  prefetch_pages(p, sequence, thread * d.splits + split);  // Later, a trip to DRAM would queue behind the cache.
  const auto fetch = [&](int stage, int token, int page) {
    if (token < length) loader.copy(of_warp.tiles[stage], token, page, length);
    ptx::cp_async_commit();
  };
  WarpAttention<T, kDim, kAligned> rows;
#pragma unroll
  for (int i = 0; i < kStages; ++i) {
    fetch(i, first_token + i * hop, pages[i]);
    if (i == 0)
      rows.load_queries(row_of(static_cast<const T*>(p.q), sequence, p.q_stride) + first_head * kDim, kDim, heads);
  }
  if (in_cluster) {
    if (thread == 0) ptx::init_dsmem_barrier(ptx::shared_address(&all_arrived));
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }

  // Mainloop.
  int stage = 0;
  int page = pages[kStages];
#pragma unroll 1
  for (int token = first_token; token < length; token += hop) {
    ptx::cp_async_wait<kStages - 1>();
    __syncwarp();
    rows.template attend<1>(of_warp.tiles + stage, p.scale_log2,
                            [&](auto& scores) { mask_scores(scores, length - token, length - token); });
    __syncwarp();
    // A lookup that followed these copies would queue behind them, and come too late.
    const int later_page = loader.look_up(token + (kStages + 1) * hop);
    fetch(stage, token + kStages * hop, page);
    page = later_page;
    stage = stage + 1 < kStages ? stage + 1 : 0;
  }

  // Merge the warps.
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int row = threadIdx.x / 4 + 8 * half;
    const float sum = merge_lanes<4>(rows.sum[half]);
    if (row >= heads) continue;
    if (threadIdx.x % 4 == 0) of_warp.states.softmax[row] = {rows.shift[half], sum};
#pragma unroll
    for (int i = 2 * half; i < kDim / 2; i += 4) {
      float* pair = &of_warp.states.out[row][threadIdx.x % 4 * 2 + column_of(i)];
      *reinterpret_cast<float2*>(pair) = {rows.out[i], rows.out[i + 1]};
    }
  }
  if (in_cluster) ptx::cluster_wait();
  __syncthreads();

  constexpr int kItemsPerHead = kDim / 4;
  const int items = heads * kItemsPerHead;
  const int threads = blockDim.y * kWarpSize;
  const int run = d.items_per_block.value();
  auto* const received = reinterpret_cast<PartialState*>(of_warps + blockDim.y);  // [sender][run]
  for (int item = thread; item < items; item += threads) {
    const PartialState state = merge_states<SplitDecode::kMaxWarps>(blockDim.y, [&](int warp) {
      const auto& [softmax, out] = of_warps[warp].states;
      return PartialState{softmax[item / kItemsPerHead],
                          reinterpret_cast<const float4*>(out[item / kItemsPerHead])[item % kItemsPerHead]};
    });
    if (in_cluster) {
      const auto [owner, place] = d.items_per_block.divide(item);
      ptx::st_async(&received[split * run + place].softmax, state.softmax, &all_arrived, owner);
      ptx::st_async(&received[split * run + place].out, state.out, &all_arrived, owner);
    } else if (d.splits == 1) {
      store_result<T>(p, sequence, first_head * kDim + 4 * item, state);
    } else {
      const unsigned at = (sequence * p.q_heads + first_head + item / kItemsPerHead) * d.splits + split;
      d.outs[at * kItemsPerHead + item % kItemsPerHead] = state.out;
      if (item % kItemsPerHead == 0) d.softmaxes[at] = state.softmax;
    }
  }
  if (!in_cluster) return;

  // Merge the cluster.
  const int own = max(0, min(run, items - split * run));
  const std::uint32_t barrier = ptx::shared_address(&all_arrived);
  if (thread == 0) ptx::mbarrier_arrive_expect_tx(barrier, d.splits * own * (sizeof(SoftmaxState) + sizeof(float4)));
  ptx::mbarrier_wait_cluster(barrier, 0);
  for (int place = thread; place < own; place += threads) {
    const PartialState all =
        merge_states<kMaxCluster>(d.splits, [&](int sender) { return received[sender * run + place]; });
    store_result<T>(p, sequence, first_head * kDim + 4 * (split * run + place), all);
  }
}

}  // namespace kernelmark::detail
