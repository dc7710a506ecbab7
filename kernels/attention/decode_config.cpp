// The rules are from sweeps on an H100 and an H200.
#include "kernels/attention/decode_config.h"

#include <bit>

#include "kernels/attention/cache_map.h"

namespace kernelmark::detail {
namespace {

constexpr int kFewWarps = SplitDecode::kMaxWarps / 2;

/// The most keys that a sequence's queries see.
std::int64_t live_keys(const AttentionArgs& a) {
  return a.window > 0 && a.window < a.context ? std::min(a.context, a.window + most_queries(a) - 1) : a.context;
}

/// How many blocks each tile of a sequence's rows may have, on the largest card.
std::int64_t most_blocks_per_tile(const AttentionArgs& a) {
  constexpr std::int64_t kMostBlocks = 256;
  constexpr std::int64_t kMostLatentBlocks = 132;
  return is_latent(a) ? kMostLatentBlocks / row_tiles(a, kLatentSide) : kMostBlocks / row_tiles(a, kWarpQueries);
}

/// MLA's partial states are so large that a split of one step costs more than it saves.
std::int64_t splits_worth_having(const AttentionArgs& a, const SplitDecode& config) {
  return live_keys(a) / step_keys(a, config) / (is_latent(a) ? 2 : 1);
}

int splits_that_fill(const AttentionArgs& a, const SplitDecode& config, const DeviceTraits& device) {
  const std::int64_t fill = device.sm_count / row_tiles(a, config.block_rows()) / a.batch;
  return static_cast<int>(
      std::clamp<std::int64_t>(std::min(fill, splits_worth_having(a, config)), 1, most_decode_splits(a)));
}

/// 0 where stream-K cannot run.
int workers_that_fill(const AttentionArgs& a, const SplitDecode& config, int resident_blocks) {
  const auto workers = static_cast<int>(
      std::min<std::int64_t>(resident_blocks / row_tiles(a, config.block_rows()), most_decode_workers(a)));
  return a.options.workspace != nullptr && workers > 1 ? workers : 0;
}

bool fills_its_waves(std::int64_t blocks, const DeviceTraits& device) {
  return 20 * blocks >= 17 * ceil_div(blocks, device.sm_count) * device.sm_count;
}

bool suits_sm90_mla(const AttentionArgs& a, const DeviceTraits& device) {
  return device.wgmma && is_latent(a) && rows_per_group(a) > kWarpQueries && a.window == 0 && a.softcap == 0 &&
         tma_reaches_cache(a);
}

bool fits_many_warps(const AttentionArgs& a, const DeviceTraits& device) {
  return device.shared_bytes_per_block >= (team_warps(a) > 1 && !is_latent(a) ? 176 : 160) << 10;
}

/// An SM does not go much faster than its share of DRAM, so every SM must have as much to do.
SplitDecode choose_latent(const AttentionArgs& a, const DeviceTraits& device) {
  SplitDecode config{suits_sm90_mla(a, device) ? 0 : fits_many_warps(a, device) ? SplitDecode::kMaxWarps : kFewWarps};
  const int splits = splits_that_fill(a, config, device);
  if (a.lengths != nullptr || !fills_its_waves(a.batch * row_tiles(a, config.block_rows()) * splits, device))
    config.workers = workers_that_fill(a, config, device.sm_count);
  if (config.workers == 0) config.splits = splits;
  return config;
}

/// One large block for each SM, or else smaller ones of which several are resident: the smaller, the fewer keys there
/// are. But long sequences of unequal lengths end closest together in large blocks that come one after another.
int choose_warps(const AttentionArgs& a, const DeviceTraits& device, std::int64_t blocks, bool by_length) {
  constexpr int kLongContext = 1024;
  constexpr int kResidentWarps = 16;
  const bool is_long = live_keys(a) >= kLongContext;
  if (fits_many_warps(a, device) && (blocks <= device.sm_count || (by_length && is_long)))
    return SplitDecode::kMaxWarps;
  const auto resident = std::bit_floor(static_cast<unsigned>(std::int64_t{kResidentWarps} * device.sm_count / blocks));
  return is_long ? kFewWarps : std::clamp(static_cast<int>(resident), team_warps(a), kFewWarps);
}

/// With so few keys that a cluster is not full, more blocks of fewer warps end sooner. Under PDL they also find room
/// beside the preceding kernel's.
SplitDecode in_smaller_blocks(const AttentionArgs& a, SplitDecode config, const DeviceTraits& device) {
  constexpr int kLeastWarps = 2;
  while (team_warps(a) == 1 && config.warps > kLeastWarps && 2 * config.splits <= kMaxCluster &&
         4 * decode_blocks(a, config) <= device.sm_count) {
    config.warps /= 2;
    config.splits *= 2;
  }
  return config;
}

}  // namespace

int most_decode_splits(const AttentionArgs& a) {
  const std::int64_t splits =
      std::min(most_blocks_per_tile(a) / a.batch, splits_worth_having(a, {SplitDecode::kMaxWarps}));
  return static_cast<int>(std::clamp<std::int64_t>(splits, 1, SplitDecode::kMaxSplits));
}

int most_decode_workers(const AttentionArgs& a) {
  constexpr std::int64_t kLeastKeys = 1024;
  constexpr std::int64_t kMostKeys = std::int64_t{1} << 33;  // The scheduler counts steps in 32 bits.
  if (a.batch == 1 || live_keys(a) < kLeastKeys || a.batch * live_keys(a) > kMostKeys) return 0;
  const auto workers = static_cast<int>(std::min<std::int64_t>(most_blocks_per_tile(a), SplitDecode::kMaxSplits));
  return workers > 1 ? workers : 0;
}

SplitDecode choose_split_decode(const AttentionArgs& a, const DeviceTraits& device) {
  if (is_latent(a)) return choose_latent(a, device);
  const std::int64_t blocks = a.batch * row_tiles(a, kWarpQueries);
  const bool by_length = a.lengths != nullptr && blocks > device.sm_count && live_keys(a) == a.context;
  const int warps = choose_warps(a, device, blocks, by_length);
  const int splits = splits_that_fill(a, {warps}, device);

  // Stream-K costs about 3 us, so it is for where one long sequence could keep its block ten times that. Blocks that
  // outnumber the SMs even out twice as much by themselves.
  constexpr std::int64_t kMostKeysInABlock = 4096;
  if (a.lengths != nullptr && live_keys(a) * team_warps(a) > kMostKeysInABlock * (by_length ? 2 : splits)) {
    const SplitDecode config{blocks > a.batch || !fits_many_warps(a, device) ? kFewWarps : SplitDecode::kMaxWarps};
    const int workers = workers_that_fill(a, config, SplitDecode::kMaxWarps / config.warps * device.sm_count);
    if (workers > 0) return {.warps = config.warps, .workers = workers};
  }

  // A cluster saves the second launch. Where not all splits fit into one, half the SMs are enough to keep DRAM busy,
  // though not for long with FP8 or small heads; any share between that and all of them is up to 13% slower.
  if (device.hopper && splits > 1) {
    if (splits <= kMaxCluster && blocks * splits <= device.blocks_at_once(splits))
      return in_smaller_blocks(a, {warps, splits, true}, device);
    const auto most = std::min<std::int64_t>({device.sm_count / 2 / blocks, splits, kMaxCluster});
    const auto cluster = static_cast<int>(std::bit_floor(static_cast<unsigned>(most)));
    const bool keeps_up = (!a.cache.is_fp8 && slice_cols(a) == SplitDecode::kSliceCols) ||
                          live_keys(a) <= 8L * cluster * step_keys(a, {warps});
    if (cluster > 1 && keeps_up && 20 * blocks * cluster >= 9L * device.sm_count) return {warps, cluster, true};
  }
  return {.warps = warps, .splits = splits, .by_length = by_length};
}

}  // namespace kernelmark::detail
