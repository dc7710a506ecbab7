// The dense launch of the persistent kernel. Each mainloop's tiles are compiled in a source file of their own.
#pragma once

#include <algorithm>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/gemm/epilogue/sm90_tma_store.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/mainloop/sm90_mainloop.cuh"
#include "kernels/gemm/sm90_gemm_persistent.cuh"

namespace kernelmark::detail {

template <class Mainloop>
cudaError_t launch_persistent_tile(const GemmProblem& a, const PersistentConfig& config, int sm_count,
                                   cudaStream_t stream) {
  constexpr int kM = Mainloop::kM;
  constexpr int kN = Mainloop::kN;
  using Scheduler = PersistentScheduler<kM, kN>;
  using Transform = TileScaleAndBias<typename Mainloop::Element, kN, Mainloop::kScalesLeft>;
  using Store = TmaStore<typename Mainloop::Element, kN>;
  constexpr HopperTile kTile{kM, kN};
  constexpr int kStoreBytes = Mainloop::kConsumerWarps * Store::kBytesPerWarp;
  static_assert(kMainloopHeaderBytes + Store::kSubtiles * (kTile.stage_bytes() + kM * sizeof(float)) + kStoreBytes <=
                    kHopperSharedBytes,
                "each subtile of the last tile leaves through a stage of its own");

  PersistentParams<Scheduler, Store> p{};
  p.scheduler = {kTile.order(a, config.multicast, config.band), static_cast<int>(HopperTile::k_blocks(a))};
  cudaError_t status = plan_mainloop(p.mainloop, p.maps, a, kTile, config.multicast, kStoreBytes);
  if (status == cudaSuccess) status = Store::plan(p.store, a);
  if (status != cudaSuccess) return status;

  const int cluster = blocks_that_share(config.multicast);
  const Grid grid{.blocks = std::min<std::int64_t>(p.scheduler.order.size(), sm_count / cluster) * cluster,
                  .threads = kPersistentThreads<Mainloop>,
                  .cluster = cluster,
                  .shared_bytes = p.mainloop.shared_bytes + kStoreBytes,
                  .pdl = a.options.pdl};
  return launch(gemm_persistent<Scheduler, Mainloop, Transform, Store>, grid, p, stream);
}

template <class T, bool kBlockScales = false>
cudaError_t launch_persistent(const GemmProblem& a, const PersistentConfig& config, int sm_count, cudaStream_t stream) {
  return dispatch_index<kPersistentTiles.size()>(config.tile, [&]<int kIndex>() {
    return launch_persistent_tile<MainloopFor<T, kBlockScales, kPersistentTiles[kIndex].m, kPersistentTiles[kIndex].n>>(
        a, config, sm_count, stream);
  });
}

}  // namespace kernelmark::detail
