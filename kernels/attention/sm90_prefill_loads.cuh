// The shared memory of Hopper's prefill, and the three producer warps that fill it: one each for queries, keys and
// values.
#pragma once

#include "kernels/attention/sm90_prefill_scheduler.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/sm90_pipeline.cuh"

namespace kernelmark::detail {

struct PrefillParams {
  AttentionParams attention;
  int box_keys;  ///< In one box of `k` or `v`: a step's, or so few that a box lies within a page.
  int section_heads;
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
};

using PrefillPipeline = Pipeline<Scope::kCta>;

inline constexpr int kPrefillConsumerWarps = kPrefillSide / kWarpQueries;
inline constexpr int kPanelCols = 64;

/// 128 rows, in panels of 128 bytes that are swizzled as the TMA leaves them.
template <int kDim>
struct alignas(1024) SwizzledTile {
  static constexpr int kPanels = kDim / kPanelCols;
  static constexpr int kPanelBytes = kPrefillSide * 128;

  uint4 panels[kPanels][kPrefillSide][8];

  __device__ uint4& at(int row, int vector) { return panels[vector / 8][row][(vector ^ row) % 8]; }
};

template <int kDim>
struct PrefillShared {
  static constexpr int kStages = 256 / kDim;

  SwizzledTile<kDim> q;
  SwizzledTile<kDim> k[kStages];
  SwizzledTile<kDim> v[kStages];
  SwizzledTile<kDim> y;
  QueryTile tile;  ///< Travels with `q`.
  StageBarriers q_barriers;
  StageBarriers k_barriers[kStages];
  StageBarriers v_barriers[kStages];
  std::uint64_t ragged_values;

  __device__ PrefillPipeline q_pipeline() const { return {ptx::shared_address(&q_barriers), 1}; }
  __device__ PrefillPipeline k_pipeline() const { return {ptx::shared_address(k_barriers), kStages}; }
  __device__ PrefillPipeline v_pipeline() const { return {ptx::shared_address(v_barriers), kStages}; }

  /// By one thread of each of the first three warps. wgmma reads K and V, so one lane releases those for its warp. Each
  /// lane reads Q itself, and an arrival vouches only for its own thread's reads.
  __device__ void init_barriers(int warp) {
    if (warp == 0) {
      q_pipeline().init(0, 1, kPrefillConsumerWarps * kWarpSize);
      ptx::mbarrier_init(ptx::shared_address(&ragged_values), 1);
    } else {
#pragma unroll
      for (int i = 0; i < kStages; ++i) (warp == 1 ? k_pipeline() : v_pipeline()).init(i, 1, kPrefillConsumerWarps);
    }
    ptx::fence_mbarrier_init();
  }
};

template <int kDim>
__device__ __forceinline__ void load_queries(const PrefillParams& p, PrefillShared<kDim>& shared) {
  PrefillScheduler scheduler(p.attention, p.section_heads);
  for (PrefillPipeline pipeline = shared.q_pipeline();; pipeline.advance()) {
    const QueryTile tile = scheduler.next();
    pipeline.producer_acquire();
    if (ptx::elect_one()) {
      shared.tile = tile;
      ptx::mbarrier_arrive_expect_tx(pipeline.full_barrier(), tile.level >= 0 ? sizeof(shared.q) : 0);
#pragma unroll
      for (int col = 0; col < kDim && tile.level >= 0; col += kPanelCols) {
        ptx::tma_load(ptx::shared_address(shared.q.panels[col / kPanelCols]), p.q, tile.head * kDim + col,
                      tile.first_row + tile.level * kPrefillSide, pipeline.full_barrier());
      }
    }
    if (tile.level < 0) return;
  }
}

/// Keys or values, from the diagonal back to the start. Each lane sees to one box of a step.
///
/// What lies past a sequence's end may be NaN. Such keys are masked, but a weight of 0 would not cancel such a value.
/// So these values land on a barrier of their own, and are cleared before the consumers hear of them.
template <bool kValues, int kDim>
__device__ __forceinline__ void load_cache(const PrefillParams& p, PrefillShared<kDim>& shared) {
  using Tile = SwizzledTile<kDim>;
  const AttentionParams& a = p.attention;
  PrefillPipeline pipeline = kValues ? shared.v_pipeline() : shared.k_pipeline();
  const int lane = threadIdx.x % kWarpSize;
  const int own_row = lane * p.box_keys;
  PrefillScheduler scheduler(a, p.section_heads);
  unsigned ragged_steps = 0;

  for (QueryTile tile = scheduler.next(); tile.level >= 0; tile = scheduler.next()) {
    const int kv_head = a.group.quotient(tile.head);
    for (int first = tile.level * kPrefillSide; first >= 0; first -= kPrefillSide, pipeline.advance()) {
      const int keys = min(tile.length - first, kPrefillSide);
      const bool loads = own_row < keys;
      const int page = page_of(a, tile.sequence, first + (loads ? own_row : 0));
      const int bytes = __popc(__ballot_sync(kWholeWarp, loads)) * p.box_keys * kDim * 2;
      const bool clears = kValues && keys < kPrefillSide;
      const std::uint32_t landing = clears ? ptx::shared_address(&shared.ragged_values) : pipeline.full_barrier();
      Tile& stage = (kValues ? shared.v : shared.k)[pipeline.stage()];

      pipeline.producer_acquire();
      if (lane == 0) ptx::mbarrier_arrive_expect_tx(landing, bytes);
      __syncwarp();
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels && loads; ++panel) {
        ptx::tma_load(ptx::shared_address(stage.panels[panel][own_row]), kValues ? p.v : p.k, panel * kPanelCols,
                      slot_of(a, first + own_row), kv_head, page, landing);
      }
      if (!clears) continue;

      ptx::mbarrier_wait(landing, ragged_steps++ % 2);
      for (int row = keys + lane / 8; row < kPrefillSide; row += kWarpSize / 8) {
#pragma unroll
        for (int panel = 0; panel < Tile::kPanels; ++panel) stage.panels[panel][row][lane % 8] = {};
      }
      ptx::fence_proxy_async();
      __syncwarp();
      if (lane == 0) ptx::mbarrier_arrive(pipeline.full_barrier());
    }
  }
}

}  // namespace kernelmark::detail
