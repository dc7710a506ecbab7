// The rules are from sweeps on an H100.
#include "kernels/attention/decode_config.h"

#include <bit>

namespace kernelmark::detail {

int most_decode_splits(const AttentionArgs& a) {
  constexpr std::int64_t kMostBlocks = 256;
  constexpr int kLeastKeys = SplitDecode::kMaxWarps * kTileKeys;
  constexpr int kMaxSplits = SplitDecode::kMergesPerThread * SplitDecode::kMaxMergeThreads;
  return static_cast<int>(
      std::clamp<std::int64_t>(std::min(kMostBlocks / blocks_per_split(a), a.context / kLeastKeys), 1, kMaxSplits));
}

SplitDecode choose_split_decode(const AttentionArgs& a, const DeviceTraits& device) {
  // One large block for each SM, or else smaller ones of which several are resident. But long sequences of unequal
  // lengths end closest together in large blocks that come one after another.
  constexpr int kLargeBlockBytes = 160 << 10;
  constexpr int kLongContext = 1024;
  const std::int64_t blocks = blocks_per_split(a);
  const bool by_length = a.lengths != nullptr && blocks > device.sm_count;
  const bool large = (blocks <= device.sm_count || (by_length && a.context >= kLongContext)) &&
                     device.shared_bytes_per_block >= kLargeBlockBytes;
  const int warps = large ? SplitDecode::kMaxWarps : SplitDecode::kMaxWarps / 2;
  const auto splits = static_cast<int>(std::clamp<std::int64_t>(device.sm_count / blocks, 1, most_decode_splits(a)));

  // A cluster saves the second launch. Where not all splits fit into one, half the SMs are enough to keep DRAM busy;
  // any share between that and all of them is up to 13% slower.
  if (device.hopper && splits > 1) {
    if (splits <= kMaxCluster && blocks * splits <= device.blocks_at_once(splits)) return {warps, splits, true};
    const auto most = std::min<std::int64_t>({device.sm_count / 2 / blocks, splits, kMaxCluster});
    const auto cluster = static_cast<int>(std::bit_floor(static_cast<unsigned>(most)));
    if (cluster > 1 && 20 * blocks * cluster >= 9L * device.sm_count) return {warps, cluster, true};
  }
  return {.warps = warps, .splits = splits, .by_length = by_length};
}

}  // namespace kernelmark::detail
