#include "kernels/common/launch.cuh"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/sm90_gemm_split_k.cuh"

namespace kernelmark::detail {
namespace {

template <class Mainloop>
cudaError_t launch_split_k_tile(const GemmProblem& a, const SplitKConfig& config, cudaStream_t stream) {
  constexpr int kM = Mainloop::kM;
  constexpr int kN = Mainloop::kN;
  using Transform = TileScaleAndBias<typename Mainloop::Element, kN, Mainloop::kScalesLeft>;
  using Sum = SplitKSum<kM, kN>;
  constexpr HopperTile kTile{kM, kN};
  const int k_blocks = static_cast<int>(HopperTile::k_blocks(a));
  const int sum_bytes = Sum::buffer_bytes(config.split);

  SplitKParams<kM, kN> p{};
  p.scheduler = {kTile.order(a, config.multicast, kUsualBand), k_blocks / config.split, k_blocks % config.split};
  p.share = Sum::share(config.split);
  const cudaError_t status = plan_mainloop(p.mainloop, p.maps, a, kTile, config.multicast, sum_bytes);
  if (status != cudaSuccess) return status;

  const int cluster = blocks_that_share(config.multicast);
  const Grid grid{.blocks = std::int64_t{p.scheduler.order.size()} * cluster,
                  .threads = Mainloop::kWarps * kWarpSize,
                  .cluster = cluster,
                  .split = config.split,
                  .shared_bytes = p.mainloop.shared_bytes + sum_bytes,
                  .pdl = a.options.pdl};
  return launch(gemm_split_k<Mainloop, Transform>, grid, p, stream);
}

}  // namespace

cudaError_t launch_gemm(const GemmProblem& args, const SplitKConfig& config, const DeviceTraits&, cudaStream_t stream) {
  return dispatch_scaling(args, [&]<class T, bool kBlockScales>() {
    return dispatch_index<kSplitKTiles.size()>(config.tile, [&]<int kIndex>() {
      return launch_split_k_tile<MainloopFor<T, kBlockScales, kSplitKTiles[kIndex].m, kSplitKTiles[kIndex].n>>(
          args, config, stream);
    });
  });
}

}  // namespace kernelmark::detail
