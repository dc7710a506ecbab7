// Hopper's grouped GEMM is the persistent kernel with a grouped scheduler, gathered rows and one of two epilogues.
#pragma once

#include <algorithm>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/gemm/epilogue/gated_store.cuh"
#include "kernels/gemm/epilogue/sm90_scatter_store.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/grouped/grouped_scheduler.cuh"
#include "kernels/gemm/grouped/tiles.h"
#include "kernels/gemm/sm90_gemm_persistent.cuh"

namespace kernelmark::detail {

/// For a store that transforms the tile itself.
struct NoTileTransform {
  __device__ NoTileTransform(const GemmParams& /*p*/, int /*group*/, int /*first_row*/, int /*first_col*/) {}
  __device__ void prefetch() const {}
  __device__ void load() const {}
  __device__ void operator()(float* /*d*/) const {}
};

template <class Mainloop, class Transform, class Store>
cudaError_t launch_grouped_tile(const GroupedProblem& g, const typename Store::Params& store, int sm_count,
                                cudaStream_t stream) {
  using Scheduler = GroupedScheduler<Mainloop::kM>;
  constexpr int kStoreBytes = Mainloop::kConsumerWarps * Store::kBytesPerWarp;
  const int more_bytes = kStoreBytes + GroupedSchedulerParams::table_bytes(g.groups);
  const GroupedLoads loads{
      .x_rows = g.x_rows,
      .w_half_offset = static_cast<int>(g.gating ? g.gemm.n / 2 : Mainloop::kN / 2),
      .w_is_read_once = std::getenv("LAB_EVICT") && (std::atoi(std::getenv("LAB_EVICT")) >> (g.gating ? 0 : 1) & 1),
      .lab_skip = !std::getenv("LAB_NOSKIP")};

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

template <class T>
cudaError_t launch_grouped_sm90(const GroupedProblem& g, int tile, int sm_count, cudaStream_t stream) {
  return dispatch_index<kGroupedTiles.size()>(tile, [&]<int kIndex>() {
    constexpr int kN = kGroupedTiles[kIndex].n;
    using Mainloop = MainloopFor<T, kIsE4m3<T>, kGroupedTiles[kIndex].m, kN, /*kGrouped=*/true>;
    if (!g.gating) {
      return launch_grouped_tile<Mainloop, TileScaleAndBias<T, kN, ScalesLeft::kNone>, ScatterStore<T, kN>>(
          g, {g.y_rows, g.y_weights}, sm_count, stream);
    }
    if constexpr (!kIsE4m3<T> || kN == 2 * kScaleBlock) {
      return launch_grouped_tile<Mainloop, NoTileTransform, GatedStore<T, kN, kIsE4m3<T>>>(
          g, {GatedActivation::of(g.gating->activation), g.gating->y_scale, g.groups.rows}, sm_count, stream);
    }
    return cudaErrorInvalidConfiguration;
  });
}

}  // namespace kernelmark::detail
