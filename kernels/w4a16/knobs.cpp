// Which launches can serve a 4-bit GEMM, and what users call them.
#include "kernels/common/knobs.h"
#include "kernels/w4a16/config.h"

namespace kernelmark::detail {
namespace {

constexpr KnobNames<7> kKnobs{{"wgmma", "tile_m", "warp_n", "warps_n", "warps_k", "split", "stages"}};

decltype(kKnobs)::Values knobs_of(const W4Config& c) {
  return {c.tile.wgmma ? 1 : 0,
          c.tile.tokens,
          c.tile.row_tiles * PackedLayout::kTileRows,
          c.warps_n,
          c.warps_k,
          c.split,
          c.stages};
}

template <class Visit>
void for_each_config(const GemmW4a16Args& a, const DeviceTraits& device, const Visit& visit) {
  const auto with_splits_and_stages = [&](W4Config config) {
    for (config.split = 1; config.split <= kMaxCluster; ++config.split) {
      for (const int stages : {2, 3, 4, W4Config::kMaxStages}) {
        config.stages = stages;
        if (fits_tokens(config.tile, a.m, device) && suits(config, a, device)) visit(config);
      }
    }
  };
  for (const W4Tile& tile : kW4WgmmaTiles) with_splits_and_stages({tile, W4Config::kWgmmaWarps});
  for (const W4Tile& tile : kW4MmaTiles) {
    for (int warps_k = 1; warps_k <= W4Config::kMaxWarps; warps_k *= 2) {
      for (int warps_n = (3 + warps_k) / warps_k; warps_n * warps_k <= W4Config::kMaxWarps; ++warps_n)
        with_splits_and_stages({tile, warps_n, warps_k});
    }
  }
}

}  // namespace

bool fits_tokens(const W4Tile& tile, std::int64_t m, const DeviceTraits& device) {
  if (!tile.wgmma) return tile.tokens == (m <= 8 ? 8 : m <= 16 ? 16 : 32) && (m <= 16 || !device.wgmma);
  return m > 8 && (2 * m > tile.tokens || tile.tokens == 32) && (4L * tile.tokens >= m || tile.tokens >= 128);
}

bool suits(const W4Config& c, const GemmW4a16Args& a, const DeviceTraits& device) {
  constexpr int kStaticBytes = 1024;
  const auto has = [&](const auto& tiles) { return std::ranges::count(tiles, c.tile) > 0; };
  const bool warps_fit =
      c.tile.wgmma ? device.wgmma && has(kW4WgmmaTiles) && c.warps_n == W4Config::kWgmmaWarps && c.warps_k == 1
                   : has(kW4MmaTiles) && std::min(c.warps_n, c.warps_k) > 0 &&
                         std::max(c.warps_n, c.warps_k) <= W4Config::kMaxWarps && c.warps() <= c.tile.most_warps() &&
                         (c.warps_k & (c.warps_k - 1)) == 0;
  if (!warps_fit || c.split < 1 || c.split > (device.hopper ? kMaxCluster : 1)) return false;
  const int k_blocks = PackedLayout(a.shape).k_blocks;
  return c.stages >= (c.tile.wgmma ? 3 : 2) && c.stages <= (c.tile.wgmma ? W4Config::kMaxStages : 4) &&
         (c.split - 1) * ceil_div(k_blocks, c.split) < k_blocks &&
         c.shared_bytes(a) + kStaticBytes <= device.shared_bytes_per_block;
}

std::optional<W4Config> find_w4_config(const LaunchConfig& wanted, const GemmW4a16Args& a, const DeviceTraits& device) {
  const auto values = kKnobs.read(wanted);
  if (!values) return std::nullopt;
  const auto& [wgmma, tokens, warp_n, warps_n, warps_k, split, stages] = *values;
  const W4Config config{{wgmma == 1, tokens, warp_n / PackedLayout::kTileRows}, warps_n, warps_k, split, stages};
  return knobs_of(config) == *values && suits(config, a, device) ? std::optional(config) : std::nullopt;
}

std::vector<LaunchConfig> list_w4_configs(const GemmW4a16Args& a, const DeviceTraits& device) {
  std::vector<LaunchConfig> list;
  kKnobs.add(list, knobs_of(choose_w4_config(a, device)));
  for_each_config(a, device, [&](const W4Config& config) { kKnobs.add(list, knobs_of(config)); });
  return list;
}

}  // namespace kernelmark::detail
