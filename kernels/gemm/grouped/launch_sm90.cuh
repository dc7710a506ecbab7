// Hopper's grouped GEMM is the persistent kernel with a grouped scheduler. It gathers rows and applies an activation,
// or it scatters rows. Groups of many rows have the dense GEMM's mainloops, and those of few the swapped one.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/common/launch.cuh"
#include "kernels/gemm/epilogue/gated_store.cuh"
#include "kernels/gemm/epilogue/sm90_scatter_store.cuh"
#include "kernels/gemm/epilogue/sm90_swapped_stores.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/grouped/grouped_scheduler.cuh"
#include "kernels/gemm/mainloop/sm90_mainloop_swapped.cuh"
#include "kernels/gemm/sm90_gemm_persistent.cuh"

namespace kernelmark::detail {

inline constexpr int kManyRowsTile = 128;
inline constexpr int kTallSwappedTile = 144;

/// For a store that transforms the tile itself.
struct NoTileTransform {
  __device__ NoTileTransform(const GemmParams& /*p*/, int /*group*/, int /*first_row*/, int /*first_col*/) {}
  __device__ void prefetch() const {}
  __device__ void load() const {}
  __device__ void operator()(const void* /*d*/) const {}
};

template <class Mainloop, class Transform, class Store>
cudaError_t launch_grouped_tile(const GroupedProblem& g, const typename Store::Params& store, int sm_count,
                                cudaStream_t stream) {
  using Scheduler = GroupedScheduler<Mainloop::kM>;
  constexpr int kStoreBytes = Mainloop::kConsumerWarps * Store::kBytesPerWarp;
  const int more_bytes = kStoreBytes + g.groups.table_bytes();
  const GroupedLoads loads{.x_rows = g.x_rows,
                           .w_half_offset = static_cast<int>(g.gating ? g.gemm.n / 2 : Mainloop::kN / 2),
                           .w_is_read_once = Mainloop::kM < kManyRowsTile};

  PersistentParams<Scheduler, Store> p{};
  const cudaError_t status =
      plan_grouped_mainloop(p.mainloop, p.maps, g.gemm, {Mainloop::kM, Mainloop::kN}, more_bytes, g.groups.size, loads);
  if (status != cudaSuccess) return status;
  p.scheduler = {g, Mainloop::kN, p.mainloop.shared_bytes + kStoreBytes};
  p.store = store;
  const std::int64_t most_tiles = p.scheduler.most_tiles(Mainloop::kM);
  if (most_tiles > INT32_MAX) return cudaErrorInvalidValue;
  const Grid grid{.blocks = std::min<std::int64_t>(most_tiles, sm_count),
                  .threads = kPersistentThreads<Mainloop>,
                  .shared_bytes = p.mainloop.shared_bytes + more_bytes,
                  .pdl = g.gemm.options.pdl};
  return launch(gemm_persistent<Scheduler, Mainloop, Transform, Store>, grid, p, stream);
}

inline GatedStoreParams gated_store_params(const GroupedProblem& g) {
  return {GatedActivation::of(g.gating->activation), g.gating->y_scale, g.groups.rows};
}

template <class T>
cudaError_t launch_unswapped(const GroupedProblem& g, int sm_count, cudaStream_t stream) {
  constexpr int kN = 256;
  if (g.gating) {
    return launch_grouped_tile<MainloopFor<T, kIsE4m3<T>, kManyRowsTile, kN, RowSource::kGathered>, NoTileTransform,
                               GatedStore<T, kN, kIsE4m3<T>>>(g, gated_store_params(g), sm_count, stream);
  }
  return launch_grouped_tile<MainloopFor<T, kIsE4m3<T>, kManyRowsTile, kN, RowSource::kGrouped>,
                             TileScaleAndBias<T, kN, ScalesLeft::kNone>, ScatterStore<T, kN>>(
      g, {g.y_rows, g.y_weights}, sm_count, stream);
}

/// Narrow tiles fill the SMs more evenly, but a gated FP8 tile must make a whole block of 128 outputs.
template <class T, int kM, int kN = kIsE4m3<T> ? 256 : 128>
cudaError_t launch_swapped(const GroupedProblem& g, int sm_count, cudaStream_t stream) {
  if (g.gating) {
    return launch_grouped_tile<MainloopSwapped<T, kM, kN, RowSource::kGathered>, NoTileTransform,
                               SwappedGatedStore<T, kM, kN>>(g, gated_store_params(g), sm_count, stream);
  }
  return launch_grouped_tile<MainloopSwapped<T, kM, kN, RowSource::kGrouped>, NoTileTransform,
                             SwappedScatterStore<T, kM, kN>>(g, {g.y_rows, g.y_weights}, sm_count, stream);
}

/// The swapped mainloop takes longer over a row, and its stores wait for it. So it pays only where a group, with a
/// standard deviation to spare, needs a quarter fewer of its tiles. Groups of one tile wait for their weights anyway.
inline bool suits_tall_swapped_tiles(std::int64_t usual_rows) {
  const std::int64_t rows = usual_rows + std::llround(std::sqrt(usual_rows));
  return rows > kTallSwappedTile && 4 * ceil_div(rows, kTallSwappedTile) <= 3 * ceil_div(rows, kManyRowsTile);
}

/// Counts vary round the usual one, and a second tile of rows reads the weights again, so a tile has room to spare.
template <class T>
cudaError_t launch_grouped_sm90(const GroupedProblem& g, int sm_count, cudaStream_t stream) {
  if (g.usual_rows <= 8) return launch_swapped<T, 16>(g, sm_count, stream);
  if (g.usual_rows <= 20) return launch_swapped<T, 32>(g, sm_count, stream);
  if (g.usual_rows <= 48) return launch_swapped<T, 64>(g, sm_count, stream);
  if constexpr (!kIsE4m3<T>) {
    if (g.usual_rows <= 72) return launch_swapped<T, 96, 256>(g, sm_count, stream);
    if (suits_tall_swapped_tiles(g.usual_rows)) return launch_swapped<T, kTallSwappedTile, 256>(g, sm_count, stream);
  }
  return launch_unswapped<T>(g, sm_count, stream);
}

}  // namespace kernelmark::detail
