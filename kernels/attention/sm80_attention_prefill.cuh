// Causal FlashAttention-2 forward, for any card from sm_80 on and for operands that the TMA cannot reach.
//
// Grid: a block for each 64 queries of one head. Those with the most keys start first.
// Warps: four, each with 16 of the queries. Each copies a quarter of every 64 keys.
// Shared memory: two stages of 64 keys and values, so that the next are in flight while these are used.
#pragma once

#include "kernels/attention/sm80_warp_attention.cuh"

namespace kernelmark::detail {

struct PortablePrefill {
  static constexpr int kWarps = 4;
  static constexpr int kSide = kWarps * kWarpQueries;
  static constexpr int kStages = 2;
  static_assert(kWarpQueries == kTileKeys, "only a block's last step then meets the diagonal");
};

template <class T, int kDim, bool kAligned>
__global__ void __launch_bounds__(PortablePrefill::kWarps* kWarpSize)
    attention_prefill_portable(const __grid_constant__ AttentionParams p) {
  constexpr int kWarps = PortablePrefill::kWarps;
  constexpr int kSide = PortablePrefill::kSide;
  extern __shared__ __align__(128) uint4 shared[];
  const auto stage = [&](int step) {
    return reinterpret_cast<KvTile<kDim>*>(shared) + step % PortablePrefill::kStages * kWarps;
  };

  const unsigned block = gridDim.x - 1 - blockIdx.x;
  const int head = block % p.q_heads;
  const int sequence = block / p.q_heads % p.batch;
  const int last_step = block / p.q_heads / p.batch;
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;

  ptx::wait_and_launch_dependents_if(p.pdl);
  const int length = length_of(p, sequence);
  if (last_step * kSide >= length) return;
  const int first_query = last_step * kSide + warp * kWarpQueries;
  const int first_row = first_query_of(p, sequence) + first_query;

  const TileLoader<T, kDim, kAligned, false> loader(p, sequence, p.group.quotient(head));
  int page = loader.look_up(warp * kTileKeys);
  const auto fetch = [&](int step) {
    const int token = step * kSide + warp * kTileKeys;
    loader.copy(stage(step)[warp], token, page, length);
    ptx::cp_async_commit();
    page = loader.look_up(token + kSide);
  };
  fetch(0);
  WarpAttention<T, kDim, kAligned> rows;
  rows.load_queries(row_of(static_cast<const T*>(p.q), first_row, p.q_stride) + head * kDim, p.q_stride,
                    length - first_query);

  // The one barrier says both that these keys have arrived and that those before are used up.
  for (int step = 0; step <= last_step; ++step) {
    ptx::cp_async_wait<0>();
    __syncthreads();
    if (step < last_step) fetch(step + 1);
    rows.template attend<kWarps>(stage(step), p.scale_log2, [&](auto& scores) {
      const int seen = warp * kWarpQueries + lane / 4 + 1;
      if (step == last_step) mask_scores(scores, seen, seen + 8);
    });
  }

  rows.normalise();
#pragma unroll
  for (int i = 0; i < kDim / 2; i += 2) {
    const int row = lane / 4 + 8 * half_of(i);
    T* y = row_of(static_cast<T*>(p.y), first_row + row, p.y_stride) + head * kDim + lane % 4 * 2 + column_of(i);
    if (first_query + row >= length) continue;
    if constexpr (kAligned) {
      *reinterpret_cast<std::uint32_t*>(y) = Word<T>::pack(rows.out + i);
    } else {
      y[0] = T{rows.out[i]};
      y[1] = T{rows.out[i + 1]};
    }
  }
}

}  // namespace kernelmark::detail
