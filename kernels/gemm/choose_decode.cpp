// How to launch the decode kernel. The rules are from sweeps over the built-in models' shapes on an H100.
#include <algorithm>

#include "kernels/gemm/choose_config.h"

namespace kernelmark::detail {
namespace {

/// Each fails to compile if there is no such tile.
consteval int tile_index(int tokens, int rows, int depth, bool aligned = true) {
  int index = 0;
  for (;; ++index) {
    const DecodeTile& t = kDecodeTiles.at(index);
    if (t.tokens() == tokens && t.rows() == rows && t.depth == depth && t.aligned == aligned) return index;
  }
}

std::int64_t count_tiles(const GemmProblem& a, const DecodeTile& tile) {
  return ceil_div(a.n, tile.rows()) * ceil_div(a.m, tile.tokens());
}

constexpr int kSmallTile = tile_index(16, 8, 2);

int choose_tile(const GemmProblem& a, const DeviceTraits& device) {
  const int sm_count = device.sm_count;
  if (is_small_for_decode(a, device))
    return count_tiles(a, kDecodeTiles[kSmallTile]) <= 3L * sm_count ? kSmallTile : tile_index(16, 8, 1);
  if (!inputs_aligned(a)) return tile_index(16, 16, 1, /*aligned=*/false);
  if (a.m == 1) return a.k_bytes() < 4096 ? tile_index(1, 4, 1) : tile_index(1, 2, 2);
  if (a.m <= 4) return tile_index(4, 8, 2);

  // Every block reads all of x, so wider tiles read less in all; but narrow ones share W more evenly among the SMs.
  const auto blocks_per_sm = [&](int rows) { return ceil_div(ceil_div(a.n, rows), sm_count); };
  const bool wide_is_as_even = blocks_per_sm(16) >= 2 && blocks_per_sm(8) == 2 * blocks_per_sm(16);
  const bool narrow = blocks_per_sm(8) <= 5 && !wide_is_as_even;
  if (a.m <= 8) return narrow ? tile_index(8, 8, 2) : tile_index(8, 16, 2);
  // Widening e4m3 takes registers and time, most of all for x under a narrow tile.
  if (a.fp8) return blocks_per_sm(8) <= (a.k_bytes() < 2048 ? 7 : 2) ? tile_index(16, 8, 1) : tile_index(16, 32, 2);
  if (!narrow) return blocks_per_sm(16) <= 4 ? tile_index(16, 16, 2) : tile_index(16, 32, 2);
  // Two blocks fill an SM only with the shallow tile, of whose warps more fit.
  return blocks_per_sm(8) <= 2 && a.k_bytes() >= 4096 ? tile_index(16, 8, 1) : tile_index(16, 8, 2);
}

/// The fewest warps that need no more iterations along K than `most` would.
int fewest_warps(const GemmProblem& a, const DecodeConfig& config, std::int64_t most) {
  const std::int64_t chunks =
      ceil_div(a.k_bytes(), std::int64_t{kDecodeTiles.at(config.tile).chunk_bytes()} * config.split);
  return static_cast<int>(ceil_div(chunks, ceil_div(chunks, most)));
}

}  // namespace

bool is_small_for_decode(const GemmProblem& a, const DeviceTraits& device) {
  constexpr std::int64_t kLongestRow = 4096;
  const std::int64_t most_blocks = std::int64_t{device.sm_count} * (a.m <= 64 ? 4 : 1);
  return a.m > 16 && a.k_bytes() <= kLongestRow && inputs_aligned(a) &&
         count_tiles(a, kDecodeTiles[kSmallTile]) <= most_blocks;
}

DecodeConfig choose_decode_config(const GemmProblem& a, const DeviceTraits& device) {
  DecodeConfig config{.tile = choose_tile(a, device), .warps = 1};
  const DecodeTile& tile = kDecodeTiles.at(config.tile);
  const std::int64_t tiles = count_tiles(a, tile);

  // A cluster costs about as much as reading a kilobyte more of each row. Those of more than two blocks must each find
  // room within one group of SMs, and can count on that only with an SM for each block.
  constexpr std::int64_t kLeastPart = 1536;
  const bool may_split = device.hopper && tile.tokens() > 1 && !is_small_for_decode(a, device);
  for (int split = 2; may_split && split <= kMaxCluster; split *= 2) {
    if (a.k_bytes() >= split * kLeastPart && tiles * split <= device.sm_count * (split == 2 ? 2 : 1))
      config.split = split;
  }

  // As many warps as leave all blocks resident at once. Where they cannot be, mid-sized blocks come and go best.
  const std::int64_t fitting =
      tile.resident_warps(a.fp8) / ceil_div(tiles * config.split, device.blocks_at_once(config.split));
  const bool in_waves = fitting < 4 || tile.rows() > 16;
  const std::int64_t most = in_waves ? 8 : std::min<std::int64_t>(fitting, DecodeConfig::kMaxWarps);
  config.warps = fewest_warps(a, config, most);
  return config;
}

std::vector<DecodeConfig> decode_candidates(const GemmProblem& a, const DeviceTraits& device) {
  std::vector<DecodeConfig> configs;
  for (int index = 0; index < std::ssize(kDecodeTiles); ++index) {
    const DecodeTile& tile = kDecodeTiles.at(index);
    const bool fits_tokens = tile.tokens() <= 4 * a.m && 2 * tile.tokens() >= std::min<std::int64_t>(a.m, 32);
    if (tile.aligned != inputs_aligned(a) || (tile.aligned && !fits_tokens)) continue;
    for (int split = 1; split <= kMaxCluster; split *= 2) {
      if (split > 1 &&
          (count_tiles(a, tile) * split > 8L * device.sm_count || a.k_bytes() / split < tile.chunk_bytes()))
        break;
      for (int warps = 1; warps <= DecodeConfig::kMaxWarps; ++warps) {
        const DecodeConfig config{index, warps, split};
        if (fewest_warps(a, config, warps) == warps) configs.push_back(config);
      }
    }
  }
  return configs;
}

}  // namespace kernelmark::detail
