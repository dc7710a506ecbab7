#include "kernels/common/launch.cuh"
#include "kernels/common/tensor_map.h"
#include "kernels/w4a16/dispatch.cuh"
#include "kernels/w4a16/sm90_gemm_w4a16.cuh"

namespace kernelmark::detail {

cudaError_t launch_w4_wgmma(const GemmW4a16Args& a, const W4Config& config, int sm_count, cudaStream_t stream) {
  constexpr int kBandTokens = 1024;
  const W4Params w4 = w4_params(a, config);
  const std::int64_t tiles = config.m_tiles(a) * config.n_tiles(a);
  if (tiles > INT32_MAX) return cudaErrorInvalidValue;
  CUtensorMap x;
  const cudaError_t status =
      make_tensor_map(x, {a.x, a.m, a.shape.k, a.x_stride}, config.tile.tokens, PackedLayout::kBlockK / 2);
  if (status != cudaSuccess) return status;
  const TileOrder order(config.m_tiles(a), config.n_tiles(a), kBandTokens / config.tile.tokens);
  const Grid grid{
      .blocks = config.split > 1 ? tiles : std::min<std::int64_t>(tiles, sm_count * config.tile.wgmma_blocks_per_sm()),
      .threads =
          W4Config::kWgmmaWarps * kWarpSize + (config.tile.wgmma_blocks_per_sm() == 1 ? kWarpgroupThreads : kWarpSize),
      .split = config.split,
      .shared_bytes = config.shared_bytes(a),
      .pdl = a.options.pdl,
      .spreads = true};
  return dispatch_w4<kW4WgmmaTiles>(a.shape, config.tile, [&]<class Kind, int kTokens, int kPanels>() {
    using Params = W4WgmmaParams<kTokens, kPanels>;
    const Params p{w4, {order, w4.layout.k_blocks}, config.steps(w4.layout), Params::Sum::share(config.split), x};
    return launch(gemm_w4a16_wgmma<Kind, kTokens, kPanels>, grid, p, stream);
  });
}

}  // namespace kernelmark::detail
