// A decode step, where the time is that of reading the cache once.
//
// The query heads of a group are the rows of an MMA, so a KV head is read once for all of them. The tiles of a sequence
// are dealt out in turn to all warps that work on it, in one block or in many. Each warp has a ring of its own and
// waits for no other. Which tiles it gets does not depend on the length, so their pages are looked up while that loads.
//
// The warps of a block merge what they found through shared memory. So do the blocks of a cluster, on Hopper; any
// others go through the workspace and a second kernel. Each merge has a fixed order.
#pragma once

#include "kernels/attention/shares.cuh"
#include "kernels/attention/sm80_warp_attention.cuh"

namespace kernelmark::detail {

/// A warp's ring, and once that is spent its shares.
template <int kDim>
union DecodeRing {
  KvTile<kDim> tiles[SplitDecode::kStages];
  struct {
    float2 norm[kWarpQueries];
    alignas(16) float out[kWarpQueries][kDim + 8];  // Padded against bank conflicts.
  } shares;
};

/// The grid is (sequences x KV heads x blocks per group) x splits, which lie along y if they are a cluster and else
/// along z. A block is lanes x warps.
template <class T, int kDim, bool kAligned>
__global__ void __launch_bounds__(SplitDecode::kMaxWarps* kWarpSize, 1)
    attention_decode(const __grid_constant__ DecodeParams d) {
  constexpr int kStages = SplitDecode::kStages;
  const AttentionParams& p = d.attention;
  extern __shared__ __align__(128) uint4 shared[];  // Copies to rows that straddle lines are a tenth slower.
  __shared__ std::uint64_t all_arrived;
  auto* const rings = reinterpret_cast<DecodeRing<kDim>*>(shared);
  auto& ring = rings[threadIdx.y];

  const auto [group, part] = d.blocks_per_group.divide(blockIdx.x);
  const auto [turn, kv_head] = d.kv_heads.divide(group);
  const int first_head = kv_head * p.group.value() + part * kWarpQueries;
  const int heads = min(p.group.value() - part * kWarpQueries, kWarpQueries);
  const bool in_cluster = gridDim.y > 1;
  const int split = blockIdx.y + blockIdx.z;
  const int thread = threadIdx.y * kWarpSize + threadIdx.x;
  const int first_token = (split * blockDim.y + threadIdx.y) * kTileKeys;
  const int hop = d.splits * blockDim.y * kTileKeys;

  // Fill the ring.
  if (p.pdl) ptx::griddepcontrol_wait();
  ptx::launch_dependents();
  const int sequence = d.by_length ? ending_with_the_shortest(p, turn) : turn;
  const int length = length_of(p, sequence);
  const TileLoader<T, kDim, kAligned, /*kReadOnce=*/true> loader(p, sequence, kv_head);
  int pages[kStages + 1];
#pragma unroll
  for (int i = 0; i <= kStages; ++i) pages[i] = loader.look_up(first_token + i * hop);
  prefetch_pages(p, sequence, thread * d.splits + split);  // Later, a trip to DRAM would queue behind the cache.
  const auto fetch = [&](int stage, int token, int page) {
    if (token < length) loader.copy(ring.tiles[stage], token, page, length);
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

  // Attend.
  int stage = 0;
  int page = pages[kStages];
#pragma unroll 1
  for (int token = first_token; token < length; token += hop) {
    ptx::cp_async_wait<kStages - 1>();
    __syncwarp();
    rows.template attend<1>(ring.tiles + stage, p.scale_log2,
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
    if (threadIdx.x % 4 == 0) ring.shares.norm[row] = {rows.shift[half], sum};
#pragma unroll
    for (int i = 2 * half; i < kDim / 2; i += 4) {
      float* pair = &ring.shares.out[row][threadIdx.x % 4 * 2 + column_of(i)];
      *reinterpret_cast<float2*>(pair) = {rows.out[i], rows.out[i + 1]};
    }
  }
  if (in_cluster) ptx::cluster_wait();
  __syncthreads();

  constexpr int kItemsPerHead = kDim / 4;
  const int items = heads * kItemsPerHead;
  const int threads = blockDim.y * kWarpSize;
  const int run = d.items_per_block.value();
  auto* const inbox = reinterpret_cast<Share*>(rings + blockDim.y);  // [sender][run]
  for (int item = thread; item < items; item += threads) {
    const Share share = merge_shares<SplitDecode::kMaxWarps>(blockDim.y, [&](int warp) {
      const auto& [norm, out] = rings[warp].shares;
      return Share{norm[item / kItemsPerHead],
                   reinterpret_cast<const float4*>(out[item / kItemsPerHead])[item % kItemsPerHead]};
    });
    if (in_cluster) {
      const auto [owner, place] = d.items_per_block.divide(item);
      ptx::st_async(&inbox[split * run + place].norm, share.norm, &all_arrived, owner);
      ptx::st_async(&inbox[split * run + place].out, share.out, &all_arrived, owner);
    } else if (d.splits == 1) {
      store_result<T>(p, sequence, first_head * kDim + 4 * item, share);
    } else {
      const unsigned at = (sequence * p.q_heads + first_head + item / kItemsPerHead) * d.splits + split;
      d.outs[at * kItemsPerHead + item % kItemsPerHead] = share.out;
      if (item % kItemsPerHead == 0) d.norms[at] = share.norm;
    }
  }
  if (!in_cluster) return;

  // Merge the cluster.
  const int own = max(0, min(run, items - split * run));
  const std::uint32_t barrier = ptx::shared_address(&all_arrived);
  if (thread == 0) ptx::mbarrier_arrive_expect_tx(barrier, d.splits * own * (sizeof(float2) + sizeof(float4)));
  ptx::mbarrier_wait_cluster(barrier, 0);
  for (int place = thread; place < own; place += threads) {
    const Share all = merge_shares<kMaxCluster>(d.splits, [&](int sender) { return inbox[sender * run + place]; });
    store_result<T>(p, sequence, first_head * kDim + 4 * (split * run + place), all);
  }
}

}  // namespace kernelmark::detail
