// The shared memory of Hopper's prefill, and the three warps that fill it: one each for queries, keys and values.
#pragma once

#include "kernels/attention/sm90_prefill_schedule.cuh"
#include "kernels/common/ptx_tma.cuh"

namespace kernelmark::detail {

struct PrefillParams {
  AttentionParams attention;
  int box_keys;  ///< In one box of `k` or `v`: a step's, or so few that a box lies within a page.
  int section_heads;
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
};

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

/// Two barriers for each stage of a ring: `full` counts its bytes, `empty` the warps that are done with it. Stages are
/// named by how many came before, and never wrap. An arrival vouches only for its own thread's reads, so where lanes
/// read a stage themselves, and not through wgmma, each of them arrives.
template <int kStages, bool kEveryLane = false>
struct RingBarriers {
  std::uint64_t fulls[kStages];
  std::uint64_t empties[kStages];

  __device__ void init() {
#pragma unroll
    for (int i = 0; i < kStages; ++i) {
      ptx::mbarrier_init(full(i), 1);
      ptx::mbarrier_init(empty(i), kPrefillConsumerWarps * (kEveryLane ? kWarpSize : 1));
    }
  }

  __device__ std::uint32_t full(unsigned turn) const { return ptx::shared_address(fulls + turn % kStages); }
  __device__ std::uint32_t empty(unsigned turn) const { return ptx::shared_address(empties + turn % kStages); }
  __device__ void await_room(unsigned turn) const { ptx::mbarrier_wait(empty(turn), turn / kStages % 2 ^ 1); }
  __device__ void await_data(unsigned turn) const { ptx::mbarrier_wait(full(turn), turn / kStages % 2); }

  /// By a whole warp.
  __device__ void release(unsigned turn) const {
    if (kEveryLane || ptx::elect_one()) ptx::mbarrier_arrive(empty(turn));
  }
};

template <int kDim>
struct PrefillShared {
  static constexpr int kStages = 256 / kDim;

  SwizzledTile<kDim> q;
  SwizzledTile<kDim> k[kStages];
  SwizzledTile<kDim> v[kStages];
  SwizzledTile<kDim> y;
  QueryTile tile;  ///< Comes and goes with `q`.
  RingBarriers<1, /*kEveryLane=*/true> q_ring;
  RingBarriers<kStages> k_ring;
  RingBarriers<kStages> v_ring;
  std::uint64_t ragged_values;
};

template <int kDim>
__device__ __forceinline__ void load_queries(const PrefillParams& p, PrefillShared<kDim>& shared) {
  PrefillSchedule schedule(p.attention, p.section_heads);
  for (unsigned turn = 0;; ++turn) {
    const QueryTile tile = schedule.next();
    shared.q_ring.await_room(turn);
    if (ptx::elect_one()) {
      shared.tile = tile;
      ptx::mbarrier_arrive_expect_tx(shared.q_ring.full(turn), tile.level >= 0 ? sizeof(shared.q) : 0);
#pragma unroll
      for (int col = 0; col < kDim && tile.level >= 0; col += kPanelCols) {
        ptx::tma_load(ptx::shared_address(shared.q.panels[col / kPanelCols]), p.q, tile.head * kDim + col,
                      tile.first_row + tile.level * kPrefillSide, shared.q_ring.full(turn));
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
  const auto& ring = kValues ? shared.v_ring : shared.k_ring;
  const int lane = threadIdx.x % kWarpSize;
  const int own_row = lane * p.box_keys;
  PrefillSchedule schedule(a, p.section_heads);
  unsigned turn = 0;
  unsigned ragged_turn = 0;

  for (QueryTile tile = schedule.next(); tile.level >= 0; tile = schedule.next()) {
    const int kv_head = a.group.quotient(tile.head);
    for (int first = tile.level * kPrefillSide; first >= 0; first -= kPrefillSide, ++turn) {
      const int keys = min(tile.length - first, kPrefillSide);
      const bool loads = own_row < keys;
      const int page = page_of(a, tile.sequence, first + (loads ? own_row : 0));
      const int bytes = __popc(__ballot_sync(kWholeWarp, loads)) * p.box_keys * kDim * 2;
      const bool clears = kValues && keys < kPrefillSide;
      const std::uint32_t landing = clears ? ptx::shared_address(&shared.ragged_values) : ring.full(turn);
      Tile& stage = (kValues ? shared.v : shared.k)[turn % shared.kStages];

      ring.await_room(turn);
      if (lane == 0) ptx::mbarrier_arrive_expect_tx(landing, bytes);
      __syncwarp();
#pragma unroll
      for (int panel = 0; panel < Tile::kPanels && loads; ++panel) {
        ptx::tma_load(ptx::shared_address(stage.panels[panel][own_row]), kValues ? p.v : p.k, panel * kPanelCols,
                      slot_of(a, first + own_row), kv_head, page, landing);
      }
      if (!clears) continue;

      ptx::mbarrier_wait(landing, ragged_turn++ % 2);
      for (int row = keys + lane / 8; row < kPrefillSide; row += kWarpSize / 8) {
#pragma unroll
        for (int panel = 0; panel < Tile::kPanels; ++panel) stage.panels[panel][row][lane % 8] = {};
      }
      ptx::fence_proxy_async();
      __syncwarp();
      if (lane == 0) ptx::mbarrier_arrive(ring.full(turn));
    }
  }
}

}  // namespace kernelmark::detail
