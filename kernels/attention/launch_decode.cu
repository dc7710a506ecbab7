// The launch of a decode step: lays out the workspace, starts the chosen kernel, and then the one that merges.
#include <bit>

#include "kernels/attention/sm80_attention_merge.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"

namespace kernelmark::detail {
namespace {

PartialStates lay_out_workspace(const AttentionArgs& a, const SplitDecode& config) {
  if (config.workers == 0 && config.splits == 1) return {};
  const std::int64_t slots = config.workers > 0 ? 2 * config.workers : a.batch * config.splits;
  const std::int64_t rows = most_queries(a) * a.q_heads;
  auto* const begun_in = static_cast<SplitSequence*>(a.options.workspace);
  auto* const outs = reinterpret_cast<float4*>(begun_in + (config.workers > 0 ? SplitDecode::kMaxSplits : 0));
  return {outs, reinterpret_cast<SoftmaxState*>(outs + slots * rows * a.value_dim() / 4), begun_in,
          static_cast<int>(rows)};
}

int log2_of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

DecodeParams decode_params(const AttentionArgs& a, const SplitDecode& config, const DeviceTraits& device) {
  const auto rows = static_cast<unsigned>(std::min<std::int64_t>(rows_per_group(a), config.block_rows()));
  const int sequence_cost = config.uses_wgmma() ? 2 : is_latent(a) ? 3 : 1;
  return {.attention = attention_params(a),
          .kv_heads = Divisor(a.kv_heads),
          .blocks_per_group = Divisor(ceil_div(rows_per_group(a), config.block_rows())),
          .items_per_row = Divisor(a.value_dim() / 4),
          .items_per_block = Divisor(ceil_div(rows * a.value_dim() / 4, config.splits)),
          .q_heads = Divisor(a.q_heads),
          .team_log2 = log2_of(team_warps(a)),
          .step_keys_log2 = log2_of(step_keys(a, config)),
          .row_threads_log2 = log2_of(config.warps * kWarpSize / static_cast<int>(std::bit_ceil(rows))),
          .splits = config.splits,
          .workers = config.workers,
          .sequence_cost = sequence_cost,
          .least_share = 2 * sequence_cost,
          .in_cluster = config.in_cluster,
          .by_length = config.by_length,
          .leaves_room = 2 * decode_blocks(a, config) <= device.sm_count,
          .partials = lay_out_workspace(a, config)};
}

/// A dependent launch whatever the options say: it depends only on our own kernel.
Grid merge_grid(const AttentionArgs& a, const SplitDecode& config, const DeviceTraits& device) {
  constexpr int kLeastWidth = 16;
  const auto layers = static_cast<int>(config.lanes(a.batch));
  const std::int64_t items = most_queries(a) * a.q_heads * a.value_dim() / 4 /
                             (config.workers > 0 ? 1 : items_per_merge_thread(config.splits));
  const std::int64_t most_blocks = std::max(kMergeBlocksPerSm * device.sm_count / layers, 1);
  const auto shares = static_cast<int>(ceil_div(config.splits, SplitDecode::kMergesPerThread));
  const int widest = kMergeThreads / shares / kLeastWidth * kLeastWidth;
  const auto width = static_cast<int>(
      config.workers > 0 ? widest
                         : std::min<std::int64_t>(ceil_div(items, most_blocks * kLeastWidth) * kLeastWidth, widest));
  return {.blocks = std::min(ceil_div(items, width), most_blocks),
          .threads = static_cast<unsigned>(width * shares),
          .layers = layers,
          .pdl = device.hopper};
}

}  // namespace

cudaError_t launch_decode(const AttentionArgs& a, const SplitDecode& config, const DeviceTraits& device,
                          cudaStream_t stream) {
  const DecodeParams p = decode_params(a, config, device);
  const auto attend = config.uses_wgmma() ? launch_sm90_mla_decode
                      : a.cache.is_fp8    ? launch_sm80_decode_fp8
                                          : launch_sm80_decode_16_bit;
  const cudaError_t status = attend(a, config, p, stream);
  if (status != cudaSuccess || config.in_cluster || p.partials.outs == nullptr) return status;
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return launch(config.workers > 0 ? attention_merge<T, true> : attention_merge<T, false>,
                  merge_grid(a, config, device), p, stream);
  });
}

}  // namespace kernelmark::detail
