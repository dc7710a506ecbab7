#include "kernels/common/launch.cuh"
#include "kernels/w4a16/dispatch.cuh"
#include "kernels/w4a16/sm90_grouped_w4a16.cuh"

namespace kernelmark::detail {

cudaError_t launch_grouped_w4_wgmma(const GroupedProblem& g, const W4Config& config, int blocks, cudaStream_t stream) {
  const W4GroupedParams p(g, config);
  const std::int64_t most_tiles = p.scheduler.most_tiles(config.tile.tokens);
  if (most_tiles > INT32_MAX) return cudaErrorInvalidValue;
  const Grid grid{.blocks = std::min<std::int64_t>(most_tiles, blocks),
                  .threads = kW4GroupedThreads,
                  .shared_bytes = p.shared_bytes(),
                  .pdl = g.gemm.options.pdl};
  return dispatch_w4<kW4GroupedWgmmaTiles>(*g.w4, config.tile, [&]<class Kind, int kTokens, int>() {
    return launch(grouped_w4a16_wgmma<Kind, kTokens>, grid, p, stream);
  });
}

}  // namespace kernelmark::detail
