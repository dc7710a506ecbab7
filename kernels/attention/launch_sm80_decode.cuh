// The launch of the decode kernel that every card has. Each kind of cache compiles in a file of its own.
#pragma once

#include "kernels/attention/sm80_attention_decode.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {

template <class Slice>
cudaError_t launch_sliced_decode(const AttentionArgs& a, const SplitDecode& config, const DecodeParams& p,
                                 cudaStream_t stream) {
  Grid grid{.blocks = config.lanes(a.batch) * row_tiles(a, kWarpQueries),
            .threads = dim3(kWarpSize, config.warps),
            .shared_bytes = DecodeShared<Slice>::bytes(config.warps, team_warps(a)),
            .pdl = a.options.pdl,
            .spreads = !p.leaves_room};
  (config.in_cluster ? grid.split : grid.rows) = config.splits;
  if (config.in_cluster) grid.shared_bytes += config.splits * p.items_per_block.value() * sizeof(PartialState);
  return launch(config.workers > 0 ? attention_decode<Slice, StreamK> : attention_decode<Slice, FixedSplits>, grid, p,
                stream);
}

template <bool kFp8>
cudaError_t launch_sm80_decode(const AttentionArgs& a, const SplitDecode& config, const DecodeParams& p,
                               cudaStream_t stream) {
  constexpr int kCols = SplitDecode::kSliceCols;
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    if (is_latent(a)) return launch_sliced_decode<HeadSlice<T, kFp8, kCols, true>>(a, config, p, stream);
    if (slice_cols(a) == kCols) return launch_sliced_decode<HeadSlice<T, kFp8, kCols>>(a, config, p, stream);
    return launch_sliced_decode<HeadSlice<T, kFp8, kCols / 2>>(a, config, p, stream);
  });
}

}  // namespace kernelmark::detail
