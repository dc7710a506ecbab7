// The host's choice of a fused GEMM's launch, which needs no GPU.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>

#include "kernels/fused/gemm_config.h"
#include "tests/support/cards.h"

namespace kernelmark::detail {
namespace {

constexpr int kStaticSharedBytes = 256;

void expect_launchable(const FusedGemvConfig& c, const FusedGemmArgs& a, const DeviceTraits& device) {
  const FusedTile& tile = kFusedGemvTiles.at(c.tile);
  const std::int64_t chunks = ceil_div(a.k, tile.chunk());
  EXPECT_TRUE(c.warps >= 1 && c.warps <= std::min<std::int64_t>(chunks, FusedTile::kMaxWarps));
  EXPECT_GE(c.warps * tile.x_chunks, chunks);
  EXPECT_TRUE(c.block_tiles >= 1 && c.block_tiles * tile.pairs() <= c.warps * kWarpSize);
  EXPECT_TRUE(c.in_flight >= 1 && c.in_flight <= c.stages);
  EXPECT_LE(c.shared_bytes() + kStaticSharedBytes, device.shared_bytes_per_block);
  EXPECT_TRUE(tile.tokens() >= a.m || !fused_norm_pays(a.m, a.k));
}

void expect_launchable(const FusedGemmConfig& c, const FusedGemmArgs& a, const DeviceTraits& device) {
  EXPECT_EQ(a.norm_weight, nullptr);
  EXPECT_TRUE(c.warps == FusedGemmConfig::kNarrowWarps || c.warps >= 2 * FusedGemmConfig::kNarrowWarps);
  EXPECT_TRUE(std::has_single_bit(static_cast<unsigned>(c.split)) && c.split <= (device.hopper ? kMaxCluster : 1));
  EXPECT_LE(c.shared_bytes() + kStaticSharedBytes, device.shared_bytes_per_block);
  EXPECT_GE(kFusedGemmTiles.at(c.tile).tokens(), std::min(a.m, kFusedGemmTileTokens));
}

/// With PDL and without, which must share K among the same warps.
void expect_launchable_either_way(FusedGemmArgs a, const DeviceTraits& device) {
  const auto tile_and_warps = [&](const auto& config) {
    expect_launchable(config, a, device);
    return std::pair(config.tile, config.warps);
  };
  const auto plain = std::visit(tile_and_warps, choose_fused_config(a, device));
  a.options = {.pdl = true, .constant_weights = true};
  EXPECT_EQ(std::visit(tile_and_warps, choose_fused_config(a, device)), plain);
}

TEST(FusedConfig, EveryChoiceSuitsItsKernelAndTheCard) {
  constexpr DeviceTraits kSmall{.sm_count = 82, .shared_bytes_per_block = 99 << 10};
  for (const DeviceTraits& device : {kHopper, kAmpere, kSmall}) {
    for (const std::int64_t m : {1, 2, 3, 4, 5, 9, 16, 17, 32768}) {
      for (const std::int64_t n : {1, 896, 4096, 28672, 262144, 1 << 30}) {
        for (const std::int64_t k : {8, 520, 2048, 4096, 4104, 5120, 8192, 8200, 14336, 16384, 16392, 53248}) {
          SCOPED_TRACE(fmt::format("{} x {} x {} on {} SMs", m, n, k, device.sm_count));
          expect_launchable_either_way({.m = m, .n = n, .k = k}, device);
          if (k <= kMaxFusedNormCols) expect_launchable_either_way({.m = m, .n = n, .k = k, .norm_weight = &k}, device);
        }
      }
    }
  }
}

TEST(FusedConfig, ASmallMatrixLoadsWhollyBeforeTheWait) {
  const FusedGemmArgs a{.m = 1, .n = 3072, .k = 2048, .options = {.pdl = true, .constant_weights = true}};
  const auto config = std::get<FusedGemvConfig>(choose_fused_config(a, kHopper));
  const FusedTile& tile = kFusedGemvTiles.at(config.tile);
  EXPECT_EQ(config.warps * config.stages * FusedTile::kStageBytes, config.block_tiles * tile.rows() * 2048 * 2);
}

TEST(FusedConfig, ManyTokensTakeOneEvenWave) {
  const auto warps_and_split = [](std::int64_t n, std::int64_t k) {
    const auto config = std::get<FusedGemmConfig>(choose_fused_config({.m = 16, .n = n, .k = k}, kHopper));
    return std::pair(config.warps, config.split);
  };
  EXPECT_EQ(warps_and_split(28672, 4096), std::pair(2, 1));
  EXPECT_EQ(warps_and_split(16384, 2048), std::pair(4, 1));
  EXPECT_EQ(warps_and_split(8192, 4096), std::pair(8, 1));
  EXPECT_EQ(warps_and_split(6144, 4096), std::pair(4, 2));
  EXPECT_EQ(warps_and_split(4096, 14336), std::pair(8, 2));
  EXPECT_EQ(warps_and_split(2048, 8192), std::pair(4, 4));
  EXPECT_EQ(warps_and_split(256, 16384), std::pair(8, kMaxCluster));
  EXPECT_EQ(warps_and_split(256, 896), std::pair(8, 1));
}

TEST(DeviceTraits, BlocksThatSpreadFitAnSmByTheirShareAndNoMore) {
  constexpr int kOfAnSm = 228 << 10;
  constexpr int kReserved = 1 << 10;
  for (const auto& [blocks, share] : {std::pair{67, 1}, {132, 1}, {133, 2}, {512, 4}, {1056, 8}})
    EXPECT_EQ(kOfAnSm / (kHopper.shared_bytes_that_spread(blocks) + kReserved), share) << blocks;
}

}  // namespace
}  // namespace kernelmark::detail
