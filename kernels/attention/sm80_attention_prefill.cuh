// Causal FlashAttention-2 forward, for any card from sm_80 on and for caches that the TMA cannot reach.
//
// Grid: a block for each 64 queries of one head. Those with the most keys start first.
// Warps: four, each with 16 of the queries. Each copies one of a step's tiles of 16 keys.
// Shared memory: the queries, and two stages of a step's keys and values, so that the next are in flight while these
// are used.
#pragma once

#include "kernels/attention/sm80_warp_attention.cuh"

namespace kernelmark::detail {

template <class Slice>
struct PortablePrefill {
  static constexpr int kWarps = 4;
  static constexpr int kQueries = kWarps * kWarpQueries;
  /// Wide heads and widening FP8 leave registers for fewer scores.
  static constexpr int kTiles = Slice::kDim > 128 ? 1 : Slice::kFp8&& Slice::kDim == 128 ? 2 : kWarps;
  static constexpr int kStepKeys = kTiles * kTileKeys;

  StagedQueries<Slice> queries[kWarps];
  char stages[2][kTiles][Slice::kTileBytes];
};

struct BlockQueries {
  __device__ BlockQueries(const AttentionParams& p, unsigned block, int per_block) {
    const unsigned number = gridDim.x - 1 - block;
    head = number % p.q_heads;
    sequence = number / p.q_heads % p.batch;
    const int first = number / p.q_heads / p.batch * per_block;
    const PrefillSequence whole = prefill_sequence(p, sequence);
    length = whole.length;
    count = whole.queries - first;
    first_row = whole.first_row + first;
  }

  int head;
  int sequence;
  int length;
  int count;  ///< In the sequence, from the block's first on.
  int first_row;
};

template <class Slice>
__global__ void __launch_bounds__(PortablePrefill<Slice>::kWarps* kWarpSize, 2)
    attention_prefill_portable(const __grid_constant__ AttentionParams p) {
  using T = typename Slice::T;
  using Shared = PortablePrefill<Slice>;
  constexpr int kStepKeys = Shared::kStepKeys;
  extern __shared__ __align__(128) char bytes[];
  auto& shared = *reinterpret_cast<Shared*>(bytes);
  const auto stage_at = [&](int stage) { return ptx::shared_address(shared.stages[stage]); };

  const int warp = threadIdx.x / kWarpSize;
  const int upper = warp * kWarpQueries + threadIdx.x % kWarpSize / 4;

  ptx::wait_and_launch_dependents_if(p.pdl);
  const BlockQueries block(p, blockIdx.x, Shared::kQueries);
  if (block.count <= 0) return;
  const int own_token = block.length - block.count;  // Of the block's first query.
  const LiveKeys live{first_live_key(p, own_token + 1, 1), block.length};
  const int first_key = first_tile_at(p, live.first);
  const int end = min(own_token + Shared::kQueries, block.length);

  const TileLoader<Slice, 1, /*kReadOnce=*/false> loader(p, p.group.quotient(block.head), 0);
  int page = page_of_lane<1>(p, block.sequence, first_key + warp * kTileKeys);
  const auto fetch = [&](int stage, int key) {
    if (warp >= Shared::kTiles || key >= end) return;
    const int token = key + warp % Shared::kTiles * kTileKeys;
    loader.copy(stage_at(stage) + warp % Shared::kTiles * Slice::kTileBytes, token, page, live);
    ptx::cp_async_commit();
    page = page_of_lane<1>(p, block.sequence, token + kStepKeys);
  };
  const auto query_of = [&](int row) {
    const int own = block.first_row + min(warp * kWarpQueries + row, block.count - 1);
    return row_of(static_cast<const T*>(p.q), own, p.q_stride) + block.head * p.k.dim;
  };
  shared.queries[warp].copy(p, kWarpQueries, query_of, 0);
  ptx::cp_async_commit();
  fetch(0, first_key);
  ptx::cp_async_wait<0>();
  __syncwarp();
  WarpAttention<Slice> attention(shared.queries[warp], kWarpQueries, Slice::kFp8 ? *p.k_scale : 1);

  // The one barrier says both that these keys have arrived and that those before are used up.
#pragma unroll 1
  for (int key = first_key, stage = 0; key < end; key += kStepKeys, stage ^= 1) {
    ptx::cp_async_wait<0>();
    __syncthreads();
    fetch(stage ^ 1, key + kStepKeys);
    float scores[kStepKeys / 2];
    attention.score(stage_at(stage), scores);
    const int ahead = own_token - key;
    cap_scores(p, scores);
    if (ahead < kStepKeys - 1) mask_future(scores, {ahead + upper, ahead + upper + 8});
    if (ahead + Shared::kQueries > p.window) mask_expired(scores, {ahead + upper, ahead + upper + 8}, p.window);
    attention.accumulate(stage_at(stage), scores, p.scale_log2);
  }

  // Found afresh: the widest heads leave no registers to keep it in.
  const BlockQueries done(p, ptx::pinned(blockIdx.x), Shared::kQueries);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const SoftmaxState state = attention.softmax.state(half);
    const int row = upper + 8 * half;
    if (row >= done.count) continue;
    const float factor = finish_query(p, state, done.first_row + row, done.head, threadIdx.x % 4 == 0);
    T* y = row_of(static_cast<T*>(p.y), done.first_row + row, p.y_stride) + done.head * p.v.dim;
    attention.for_each_pair(half, [&](int col, float2 sums) {
      const float pair[] = {sums.x * factor, sums.y * factor};
      if (col >= p.v.dim) return;
      if (p.aligned) {
        *reinterpret_cast<std::uint32_t*>(y + col) = Word<T>::pack(pair);
      } else {
        y[col] = T{pair[0]};
        y[col + 1] = T{pair[1]};
      }
    });
  }
}

}  // namespace kernelmark::detail
