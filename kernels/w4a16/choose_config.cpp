// The built-in choice of a 4-bit GEMM's launch: the quickest of a few dozen by a linear model of their times, in
// microseconds. It is fitted to sweeps of 187 shapes on an H200, where its choice is 1% slower than the best on
// average.
#include <cmath>
#include <tuple>
#include <utility>

#include "kernels/w4a16/config.h"

namespace kernelmark::detail {
namespace {

int floor_to_power(std::int64_t value) {
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
}

/// A cluster lies within one group of SMs, so large ones leave some idle. Those of odd sizes leave more, unless they
/// can share SMs.
std::int64_t usable_sms(int split, bool sms_are_shared, const DeviceTraits& device) {
  if (split <= 2) return device.sm_count;
  if (split % 4 == 0) return device.sm_count * 10 / 11;
  return sms_are_shared ? device.sm_count * 28 / 33 : device.blocks_at_once(split);
}

/// On one SM, by its shared memory. The driver reserves 1 KB for each, beside what a block may have.
int blocks_that_fit(int shared_bytes, const DeviceTraits& device) {
  constexpr int kReserved = 1024;
  constexpr int kStatic = 256;
  return (device.shared_bytes_per_block + kReserved) / (shared_bytes + kStatic + kReserved);
}

/// And by its registers. At least 1.
int resident_blocks(const W4Config& c, const GemmW4a16Args& a, const DeviceTraits& device) {
  const int fragments = c.tile.row_tiles * c.tile.tokens / 8;
  const int warps = fragments == 1 ? 28 : fragments == 2 ? 20 : c.tile.most_warps();
  return std::clamp(blocks_that_fit(c.shared_bytes(a), device), 1,
                    c.tile.wgmma ? c.tile.wgmma_blocks_per_sm() : warps / c.warps());
}

/// What the busiest SM does.
struct Load {
  Load(const W4Config& c, int at_once, const GemmW4a16Args& a, const DeviceTraits& device) {
    const std::int64_t own = ceil_div(c.m_tiles(a) * c.n_tiles(a) * c.split, usable_sms(c.split, at_once > 1, device));
    blocks = static_cast<double>(own);
    waves = static_cast<double>(ceil_div(own, at_once));
    steps = c.steps(PackedLayout(a.shape));
  }

  double blocks;
  double waves;
  double steps;
};

double mma_time(const W4Config& c, const GemmW4a16Args& a, const DeviceTraits& device) {
  const auto [blocks, waves, steps] = Load(c, resident_blocks(c, a, device), a, device);
  const double row_tiles = c.tile.row_tiles;
  const double fragments = row_tiles * c.tile.tokens / 8;
  const auto tokens = static_cast<double>(std::min<std::int64_t>(a.m, c.tile.tokens));
  const double issue = std::ceil(blocks * c.warps() / 4) * steps * (0.036 + 0.061 * row_tiles + 0.0045 * fragments);
  const double latency = waves * (0.72 + 0.001 * c.warps() + 0.14 * steps * row_tiles);
  const double x = 0.011 * blocks * (tokens - 1) * steps * c.warps_k;
  const double sums = (c.warps_k * c.split > 1 ? 0.027 * blocks * c.warps() * fragments : 0) + (c.split > 1 ? 0.13 : 0);
  return 1.2 + issue + latency + x + sums;
}

double wgmma_time(const W4Config& c, const GemmW4a16Args& a, const DeviceTraits& device) {
  const auto [blocks, waves, steps] = Load(c, resident_blocks(c, a, device), a, device);
  const double step = c.tile.row_tiles * (0.2 + 0.0034 * c.tile.tokens) + 0.00092 * c.tile.tokens;
  const double sums = c.split > 1 ? 1.8 + 0.013 * blocks * c.tile.tokens * c.tile.row_tiles : 0;
  return waves * (1.1 + 0.027 * steps) + blocks * steps * step + sums;
}

/// Blocks as wide as gives every SM the fewest, or without a deep split a few more, filled up with warps along k.
template <class Visit>
void for_each_mma_config(const W4Tile& tile, int split, const GemmW4a16Args& a, const DeviceTraits& device,
                         const Visit& visit) {
  constexpr int kTilesThatHideLatency = 16;
  const std::int64_t warp_tiles = ceil_div(a.shape.n, std::int64_t{tile.row_tiles} * PackedLayout::kTileRows);
  const std::int64_t clusters = std::max<std::int64_t>(1, usable_sms(split, false, device) / split);
  const std::int64_t m_tiles = ceil_div(a.m, tile.tokens);
  const std::int64_t fewest = ceil_div(m_tiles * ceil_div(warp_tiles, tile.most_warps()), clusters);
  for (std::int64_t blocks = fewest; blocks <= fewest + std::max(3 - split, 0); ++blocks) {
    const auto warps_n = static_cast<int>(ceil_div(warp_tiles, blocks * clusters / m_tiles));
    const int most = floor_to_power(std::min(tile.most_warps() / warps_n, PackedLayout(a.shape).k_blocks / split));
    for (int warps_k = most; 2 * warps_k >= most && warps_k > 0; warps_k /= 2) {
      W4Config c{tile, warps_n, warps_k, split, 2};
      const int at_once = resident_blocks(c, a, device);
      const double resident = std::min<double>(Load(c, at_once, a, device).blocks, at_once);
      if (resident * c.warps() * tile.row_tiles <= kTilesThatHideLatency) c.stages = 3;
      if (!suits(c, a, device)) c.stages = 2;
      while (c.warps() > 1 && !suits(c, a, device)) (c.warps_k > 1 ? c.warps_k : c.warps_n) /= 2;
      visit(c);
    }
  }
}

W4Config wgmma_config(const W4Tile& tile, int split, const GemmW4a16Args& a, const DeviceTraits& device) {
  W4Config c{.tile = tile, .warps_n = W4Config::kWgmmaWarps, .split = split};
  const bool shares_sms = tile.wgmma_blocks_per_sm() == 2 && Load(c, 2, a, device).blocks > 1;
  if (shares_sms ? resident_blocks(c, a, device) == 1 : !suits(c, a, device)) --c.stages;
  return c;
}

}  // namespace

W4Config choose_w4_config(const GemmW4a16Args& a, const DeviceTraits& device) {
  W4Config best{kW4MmaTiles.front(), 1, 1, 1, 2};
  double least = HUGE_VAL;
  const auto consider = [&](const W4Config& c) {
    const double time = (c.tile.wgmma ? wgmma_time : mma_time)(c, a, device);
    if (time < least && suits(c, a, device)) std::tie(best, least) = std::pair(c, time);
  };
  for (int split = 1; split <= (device.hopper ? kMaxCluster : 1); ++split) {
    for (const W4Tile& tile : kW4MmaTiles) {
      if (fits_tokens(tile, a.m, device)) for_each_mma_config(tile, split, a, device, consider);
    }
    for (const W4Tile& tile : kW4WgmmaTiles) {
      if (device.wgmma && fits_tokens(tile, a.m, device)) consider(wgmma_config(tile, split, a, device));
    }
  }
  return best;
}

/// Counts vary round the usual one, and a second tile of rows dequantizes the weights again, so a tile has room to
/// spare.
W4GroupedConfig choose_w4_config(const GroupedProblem& p, const DeviceTraits& device) {
  const GemmW4a16Args a = w4_args(p);
  const auto fitting = [&](const W4Config& c) {
    return blocks_that_fit(c.shared_bytes(a) + p.groups.table_bytes(), device);
  };
  if (device.wgmma && p.usual_rows > 9 && (!p.gating || p.y_cols() % PackedLayout::kPanelRows == 0)) {
    const W4Tile tile{true, p.usual_rows <= 20 ? 32 : p.usual_rows <= 48 ? 64 : 128, 2};
    W4Config c{.tile = tile, .warps_n = W4Config::kWgmmaWarps, .stages = W4Config::kMaxStages};
    while (fitting(c) == 0) --c.stages;
    return {c, 1};
  }

  // Few experts in use are spread over all warps by splitting k.
  const W4Tile tile{false, p.usual_rows <= 4 ? 8 : p.usual_rows <= 11 ? 16 : 32, 2};
  const std::int64_t warp_tiles =
      std::min(p.groups.size, p.groups.rows) * ceil_div(p.gemm.n, 2 * PackedLayout::kTileRows);
  const int warps_k = floor_to_power(std::min<std::int64_t>(
      {tile.most_warps() * device.sm_count / warp_tiles, PackedLayout(a.shape).k_blocks / 3, tile.most_warps() / 2}));
  const int warps = tile.tokens == 16 || (tile.tokens == 8 && p.usual_rows > 1 && warps_k > 1) ? 8 : 4;
  W4Config c{.tile = tile, .warps_n = std::max(warps / warps_k, 1), .warps_k = warps_k, .stages = 3, .warp_x_lines = 4};
  if (fitting(c) * c.warps() < tile.most_warps() * 3 / 4) --c.stages;
  while (fitting(c) == 0 && c.warps_k > 1) c.warps_k /= 2;
  return {c, std::clamp(fitting(c), 1, tile.most_warps() / c.warps())};
}

}  // namespace kernelmark::detail
