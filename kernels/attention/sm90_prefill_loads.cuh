// The shared memory of Hopper's prefill, and the three producer warps that fill it: one each for queries, keys and
// values.
#pragma once

#include "kernels/attention/sm90_prefill_scheduler.cuh"
#include "kernels/attention/sm90_swizzled_tile.cuh"
#include "kernels/attention/variants.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/sm90_pipeline.cuh"

namespace kernelmark::detail {

struct PrefillParams {
  AttentionParams attention;
  int box_keys;
  int section_heads;
  unsigned plain_span;  ///< See PrefillConsumer::is_plain().
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
};

/// The head sizes that a kernel is compiled for, and what its registers and shared memory then have room for.
/// Without variants it has whole sequences and no window, cap, sinks or LSE: even asking for those costs up to 6%.
template <int kKeyDim, int kValueDim, bool kAnyVariant = true>
struct PrefillShape {
  static constexpr bool kVariants = kAnyVariant;
  static constexpr int kDim = kKeyDim;
  static constexpr int kVDim = kValueDim;
  static constexpr int kStepKeys = kVDim > 128 ? 64 : 128;
  static constexpr int kStages = kDim == 64 ? 4 : 2;
  /// Of Q. wgmma reads the others from shared memory.
  static constexpr int kRegisterCols = kVDim > 128 ? 64 : std::min(kDim, 128);
  static constexpr int kStoreCols = kDim <= 128 ? kVDim : 64;  ///< Of y, that leave at a time.
  static_assert(kVariants || kStepKeys == kPrefillQueries, "only then is the first step alone masked");
};

using PrefillPipeline = Pipeline<Scope::kCta>;

inline constexpr int kPrefillConsumerWarps = kPrefillQueries / kWarpQueries;

template <class Shape>
struct PrefillShared {
  static constexpr int kStages = Shape::kStages;

  SwizzledTile<kPrefillQueries, Shape::kDim> q;
  SwizzledTile<Shape::kStepKeys, Shape::kDim> k[kStages];
  SwizzledTile<Shape::kStepKeys, Shape::kVDim> v[kStages];
  SwizzledTile<kPrefillQueries, Shape::kStoreCols> y;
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

template <class Shape>
__device__ __forceinline__ void load_queries(const PrefillParams& p, PrefillShared<Shape>& shared) {
  PrefillScheduler<Shape::kVariants> scheduler(p.attention, p.section_heads);
  for (PrefillPipeline pipeline = shared.q_pipeline();; pipeline.advance()) {
    const QueryTile tile = scheduler.next();
    pipeline.producer_acquire();
    if (ptx::elect_one()) {
      shared.tile = tile;
      ptx::mbarrier_arrive_expect_tx(pipeline.full_barrier(), tile.exists() ? sizeof(shared.q) : 0);
#pragma unroll
      for (int col = 0; col < Shape::kDim && tile.exists(); col += kPanelCols) {
        ptx::tma_load(ptx::shared_address(shared.q.panels[col / kPanelCols]), p.q, col, tile.first_row, tile.head, 0,
                      pipeline.full_barrier());
      }
      if (Shape::kVariants) prefetch_finish(p.attention, tile.head);
    }
    if (!tile.exists()) return;
  }
}

/// Keys or values, from the diagonal back to the start of the window. Each lane sees to one box of a step.
///
/// What lies past a sequence's end, or before all its windows, may be NaN. Such keys are masked, but a weight of 0
/// would not cancel such a value. So these values land on a barrier of their own, and are cleared before the consumers
/// hear of them.
template <bool kValues, class Shape, class Tile>
__device__ __forceinline__ void load_cache(const PrefillParams& p, PrefillShared<Shape>& shared, Tile* stages) {
  constexpr int kStepKeys = Shape::kStepKeys;
  const AttentionParams& a = p.attention;
  PrefillPipeline pipeline = kValues ? shared.v_pipeline() : shared.k_pipeline();
  const int lane = threadIdx.x % kWarpSize;
  const int own_row = lane * p.box_keys;
  PrefillScheduler<Shape::kVariants> scheduler(a, p.section_heads);
  unsigned ragged_steps = 0;

  for (QueryTile tile = scheduler.next(); tile.exists(); tile = scheduler.next()) {
    const int kv_head = a.group.quotient(tile.head);
    const int last = tile.last_step<Shape>(a);
    for (int first = tile.first_step<Shape>(); first >= last; first -= kStepKeys, pipeline.advance()) {
      const int expired = Shape::kVariants ? tile.first_live_key - first : 0;
      const int keys = min(tile.length() - first, kStepKeys);
      const bool loads = own_row < keys && own_row + p.box_keys > expired;
      const int page = page_of(a, tile.sequence, first + (loads ? own_row : 0));
      const int bytes = __popc(__ballot_sync(kWholeWarp, loads)) * p.box_keys * Tile::kPanels * Tile::kRowBytes;
      const bool clears = kValues && (keys < kStepKeys || expired > 0);
      const std::uint32_t landing = clears ? ptx::shared_address(&shared.ragged_values) : pipeline.full_barrier();
      Tile& stage = stages[pipeline.stage()];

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
      stage.template clear_rows<kWarpSize>(0, expired, lane);
      stage.template clear_rows<kWarpSize>(keys, kStepKeys, lane);
      ptx::fence_proxy_async();
      __syncwarp();
      if (lane == 0) ptx::mbarrier_arrive(pipeline.full_barrier());
    }
  }
}

}  // namespace kernelmark::detail
