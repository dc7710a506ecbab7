// How to launch a fused GEMM. The rules are from sweeps of whole layers of six models on an H200, under PDL.
//
// What counts most is how one kernel's blocks take the places that another's leave. So where they can, all blocks of a
// launch are resident at once, and those of all launches have about the same shared memory for each warp.
#include <algorithm>
#include <bit>

#include "kernels/fused/gemm_config.h"

namespace kernelmark::detail {
namespace {

constexpr int kRegistersPerSm = 1 << 16;

int clamp_to_int(std::int64_t value, std::int64_t least, std::int64_t most) {
  return static_cast<int>(std::max(std::min(value, most), least));
}

/// How many times W would fill the shared memory of the whole card.
double fills_of_the_card(const FusedGemmArgs& a, const DeviceTraits& device) {
  return 2 * static_cast<double>(a.rows_of_w() * a.k) / device.sm_count / device.shared_bytes_per_block;
}

int choose_gemv_tile(const FusedGemmArgs& a, const DeviceTraits& device) {
  const auto holds = [&](int tile) { return a.k <= kFusedGemvTiles.at(tile).held_k(); };
  if (a.m > 2 && holds(3)) return 3;
  if (a.m > 1 && holds(2)) return 2;
  return fills_of_the_card(a, device) <= 1 && holds(0) ? 0 : 1;
}

FusedGemvConfig choose_gemv_config(const FusedGemmArgs& a, const DeviceTraits& device) {
  constexpr int kUsualWarps = 8;
  FusedGemvConfig config{
      .tile = choose_gemv_tile(a, device), .warps = 0, .block_tiles = 0, .stages = 0, .in_flight = 1};
  const FusedTile& tile = kFusedGemvTiles.at(config.tile);
  const std::int64_t chunks = ceil_div(a.k, tile.chunk());
  const int warp_chunks = clamp_to_int(ceil_div(chunks, kUsualWarps), 1, tile.x_chunks);
  const int tile_stages = warp_chunks * tile.row_tiles;
  config.warps = static_cast<int>(ceil_div(chunks, warp_chunks));
  const std::int64_t tiles = tile.tiles_along_n(a);
  const int most_tiles = config.warps * kWarpSize / tile.pairs();
  // A tenth is for the partial sums, and for what each block costs.
  const int stages_per_sm = device.shared_bytes_per_block / 10 * 9 / FusedTile::kStageBytes;

  // Every weight loads before the wait, in about three blocks for each SM, with room to spare for another kernel's.
  const bool loads_early = a.options.pdl && a.options.constant_weights;
  if (loads_early && 3 * fills_of_the_card(a, device) <= 2) {
    constexpr int kMostStages = 8;
    const int most_stages = std::min(kMostStages, stages_per_sm / 2 / config.warps);
    config.block_tiles =
        clamp_to_int(ceil_div(tiles, 3 * device.sm_count), 1, std::min(most_stages / tile_stages, most_tiles));
    config.stages = config.block_tiles * tile_stages;
    return config;
  }

  // One wave that fills the SMs. But SMs differ in speed, so long blocks are cut into equal waves that even that out.
  constexpr int kUsualStages = 3;
  constexpr int kMostStages = 6;
  constexpr int kLongestBlock = 16;  // In stages of a warp.
  constexpr int kWarpsThatFillDram = 24;
  const int resident_warps = std::min(kRegistersPerSm / tile.registers / kWarpSize, stages_per_sm / kUsualStages);
  const int blocks_per_sm = std::max(resident_warps / config.warps, 1);
  const std::int64_t tiles_per_place = ceil_div(tiles, blocks_per_sm * device.sm_count);
  const std::int64_t waves = ceil_div(tiles_per_place * tile_stages, kLongestBlock);
  config.block_tiles = clamp_to_int(ceil_div(tiles_per_place, waves), 1, most_tiles);
  // Where nothing loads early, spare stages would only hold up x.
  config.stages = loads_early ? std::min(stages_per_sm / (blocks_per_sm * config.warps), kMostStages) : 2;
  config.in_flight = loads_early && blocks_per_sm * config.warps >= kWarpsThatFillDram ? 1 : 2;
  return config;
}

FusedGemmConfig choose_split_k_config(const FusedGemmArgs& a, const DeviceTraits& device) {
  constexpr int kMostWarps = 8;
  constexpr int kLeastWarpChunks = 2;
  FusedGemmConfig config{.tile = a.m <= kFusedGemmTiles[0].tokens() ? 0 : 1, .warps = kMostWarps, .split = 1};
  const FusedTile& tile = kFusedGemmTiles.at(config.tile);
  const std::int64_t tiles = tile.tiles_along_n(a) * ceil_div(a.m, tile.tokens());
  const auto blocks_per_sm = [&] { return std::max(device.shared_bytes_per_block / config.shared_bytes(), 1); };

  // The largest blocks that make one wave.
  while (config.warps > FusedGemmConfig::kNarrowWarps && tiles > std::int64_t{blocks_per_sm()} * device.sm_count)
    config.warps /= 2;
  if (config.warps < kMostWarps || !device.hopper) return config;

  // Few tiles are split until they fill the card.
  const std::int64_t most_splits = ceil_div(a.k, tile.chunk()) / kMostWarps / kLeastWarpChunks;
  const int filling = clamp_to_int(std::min(blocks_per_sm() * device.sm_count / tiles, most_splits), 1, kMaxCluster);
  config.split = static_cast<int>(std::bit_floor(static_cast<unsigned>(filling)));
  if (tiles * config.split > std::int64_t{blocks_per_sm()} * device.blocks_at_once(config.split)) {
    config.warps /= 2;
  } else if (most_splits > 0 && tiles > device.sm_count && 2 * tiles <= 3L * device.sm_count) {
    config = {config.tile, kMostWarps / 2, 2};  // Three halves for each SM, and not two wholes for some.
  }
  return config;
}

}  // namespace

FusedConfig choose_fused_config(const FusedGemmArgs& a, const DeviceTraits& device) {
  static_assert(kFusedGemvTiles[1].held_k() == kMaxFusedNormCols &&
                kFusedGemmTiles[1].tokens() == kFusedGemmTileTokens);
  if (fused_norm_pays(a.m, a.k) || a.norm_weight != nullptr) return choose_gemv_config(a, device);
  return choose_split_k_config(a, device);
}

}  // namespace kernelmark::detail
