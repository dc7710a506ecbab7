// The launches of the kernels that every card has.
#include "kernels/attention/dispatch.cuh"
#include "kernels/attention/sm80_attention_decode.cuh"
#include "kernels/attention/sm80_attention_merge.cuh"
#include "kernels/attention/sm80_attention_prefill.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {

cudaError_t launch_decode(const AttentionArgs& a, const SplitDecode& config, const DeviceTraits& device,
                          cudaStream_t stream) {
  const int items_per_block = ceil_div(heads_per_block(a) * a.dim / 4, config.splits);
  DecodeParams p{attention_params(a),
                 Divisor(a.kv_heads),
                 Divisor(blocks_per_group(a)),
                 config.splits,
                 config.by_length,
                 Divisor(items_per_block),
                 nullptr,
                 nullptr};
  Grid grid{.blocks = blocks_per_split(a), .threads = dim3(kWarpSize, config.warps), .pdl = a.options.pdl};
  if (config.in_cluster) {
    grid.split = config.splits;
    grid.shared_bytes = config.splits * items_per_block * sizeof(PartialState);
  } else if (config.splits > 1) {
    grid.layers = config.splits;
    p.outs = static_cast<float4*>(a.options.workspace);
    p.softmaxes = reinterpret_cast<SoftmaxState*>(p.outs + a.batch * a.q_heads * config.splits * a.dim / 4);
  }

  return dispatch_head(a, [&]<class T, int kDim>() {
    grid.shared_bytes += config.warps * sizeof(WarpShared<kDim>);
    const cudaError_t status =
        launch(rows_aligned(a) ? attention_decode<T, kDim, true> : attention_decode<T, kDim, false>, grid, p, stream);
    if (status != cudaSuccess || grid.layers == 1) return status;
    // A dependent launch whatever the options say: it depends only on our own kernel.
    const Grid merging{.blocks = a.q_heads,
                       .threads = dim3(kDim / 4, ceil_div(p.splits, SplitDecode::kMergesPerThread)),
                       .layers = static_cast<int>(a.batch),
                       .pdl = device.hopper};
    return launch(attention_merge<T, kDim>, merging, p, stream);
  });
}

cudaError_t launch_sm80_prefill(const AttentionArgs& a, cudaStream_t stream) {
  if (a.batch * a.q_heads > INT32_MAX) return cudaErrorInvalidValue;
  return dispatch_head(a, [&]<class T, int kDim>() {
    const Grid grid{.blocks = ceil_div(a.context, PortablePrefill::kSide) * a.batch * a.q_heads,
                    .threads = PortablePrefill::kWarps * kWarpSize,
                    .shared_bytes = PortablePrefill::kStages * PortablePrefill::kWarps * sizeof(KvTile<kDim>),
                    .pdl = a.options.pdl};
    return launch(
        rows_aligned(a) ? attention_prefill_portable<T, kDim, true> : attention_prefill_portable<T, kDim, false>, grid,
        attention_params(a), stream);
  });
}

}  // namespace kernelmark::detail
