// The launch of Hopper's MLA decode.
#include "kernels/attention/sm90_mla_decode.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {

cudaError_t launch_sm90_mla_decode(const AttentionArgs& a, const SplitDecode& config, const DecodeParams& params,
                                   cudaStream_t stream) {
  LatentParams p{params, box_keys(a, kLatentSide), params.blocks_per_group.value() % 2 == 0, {}};
  if (const cudaError_t status = make_cache_map(p.cache, params.attention.k, a, kLatentSide); status != cudaSuccess)
    return status;
  const Grid grid{.blocks = config.lanes(a.batch) * row_tiles(a, kLatentSide),
                  .threads = kLatentThreads,
                  .cluster = p.paired ? 2 : 1,
                  .shared_bytes = sizeof(LatentShared),
                  .pdl = a.options.pdl,
                  .rows = config.splits};
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return launch(config.workers > 0 ? mla_decode<T, StreamK> : mla_decode<T, FixedSplits>, grid, p, stream);
  });
}

}  // namespace kernelmark::detail
