#include "kernels/gemm/knobs.h"

#include <bit>

#include "kernels/common/knobs.h"
#include "kernels/gemm/choose_config.h"

namespace kernelmark::detail {
namespace {

constexpr KnobNames<9> kGemmKnobs{
    {"kernel", "tile_m", "tile_n", "tile_k", "warps", "split", "cluster_m", "cluster_n", "band"}};
using Values = decltype(kGemmKnobs)::Values;

/// Users store these numbers.
enum Kernel : int { kDecode = 0, kSplitK = 1, kPersistent = 2, kTiled = 3, kStream = 4 };

Values hopper_knobs(Kernel kernel, HopperTile tile, int split, Multicast multicast, int band) {
  const auto blocks = [&](Multicast shared) { return multicast == shared ? 2 : 1; };
  return {kernel,
          tile.m,
          tile.n,
          HopperTile::kRowBytes,
          tile.consumer_warps(),
          split,
          blocks(Multicast::kW),
          blocks(Multicast::kX),
          band};
}

Values knobs_of(const DecodeConfig& c) {
  const DecodeTile& tile = kDecodeTiles.at(c.tile);
  return {kDecode, tile.tokens(), tile.rows(), tile.chunk_bytes(), c.warps, c.split, 1, 1, 0};
}
Values knobs_of(const SplitKConfig& c) {
  return hopper_knobs(kSplitK, kSplitKTiles.at(c.tile), c.split, c.multicast, kUsualBand);
}
Values knobs_of(const PersistentConfig& c) {
  return hopper_knobs(kPersistent, kPersistentTiles.at(c.tile), 1, c.multicast, c.band);
}
Values knobs_of(const StreamConfig& c) {
  return {kStream, StreamConfig::kSide, StreamConfig::kSide, StreamConfig::kChunkBytes, c.warps, 1, 1, 1, 0};
}
Values knobs_of(const TiledConfig& c) {
  return {kTiled, TiledConfig::kSide, TiledConfig::kSide, TiledConfig::kRowBytes, c.warps, 1, 1, 1, 0};
}

/// Users count tile_k in elements.
template <class Config>
Values knobs_for(const GemmProblem& a, const Config& config) {
  constexpr std::size_t kTileK = 3;
  static_assert(kGemmKnobs.names[kTileK] == "tile_k");
  Values values = knobs_of(config);
  values[kTileK] /= a.operand_bytes();
  return values;
}

bool suits(const DecodeConfig& c, const GemmProblem& a, const DeviceTraits& device) {
  constexpr int kMaxLayers = 65535;
  const DecodeTile& tile = kDecodeTiles.at(c.tile);
  return a.k > 0 && tile.serves(a.fp8) && (inputs_aligned(a) || !tile.aligned) &&
         ceil_div(a.m, tile.tokens()) <= kMaxLayers && c.warps >= 1 && c.warps <= DecodeConfig::kMaxWarps &&
         std::has_single_bit(static_cast<unsigned>(c.split)) && c.split >= 1 &&
         c.split <= (device.hopper ? kMaxCluster : 1) && c.shared_bytes() < device.shared_bytes_per_block;
}
bool suits(const SplitKConfig& c, const GemmProblem& a, const DeviceTraits& device) {
  return device.wgmma && inputs_aligned(a) && c.split >= 1 && c.split <= HopperTile::k_blocks(a) &&
         c.split <= kMaxCluster / blocks_that_share(c.multicast);
}
bool suits(const PersistentConfig& c, const GemmProblem& a, const DeviceTraits& device) {
  return device.wgmma && a.k > 0 && inputs_aligned(a) && output_aligned(a) && c.band >= 1 &&
         kPersistentTiles.at(c.tile).allows(c.multicast);
}
bool suits(const StreamConfig& c, const GemmProblem& a, const DeviceTraits& device) {
  return inputs_aligned(a) && c.holds(a, device);
}
bool suits(const TiledConfig& c, const GemmProblem& a, const DeviceTraits& /*device*/) {
  return c.warps == TiledConfig::kManyWarps || (c.warps == TiledConfig::kFewWarps && c.aligned && !a.fp8);
}

}  // namespace

std::optional<GemmConfig> find_gemm_config(const LaunchConfig& wanted, const GemmProblem& a,
                                           const DeviceTraits& device) {
  const auto values = kGemmKnobs.read(wanted);
  if (!values) return std::nullopt;
  const auto [kernel, tile_m, tile_n, tile_k, warps, split, cluster_m, cluster_n, band] = *values;
  const Multicast multicast = cluster_m > 1 ? Multicast::kW : cluster_n > 1 ? Multicast::kX : Multicast::kNone;

  std::optional<GemmConfig> found;
  const auto consider = [&](const auto& config) {
    if (knobs_for(a, config) == *values && suits(config, a, device)) found = config;
  };
  for (int tile = 0; tile < std::ssize(kDecodeTiles); ++tile) consider(DecodeConfig{tile, warps, split});
  for (int tile = 0; tile < std::ssize(kSplitKTiles); ++tile) consider(SplitKConfig{tile, split, multicast});
  for (int tile = 0; tile < std::ssize(kPersistentTiles); ++tile) consider(PersistentConfig{tile, multicast, band});
  consider(StreamConfig{warps});
  consider(TiledConfig{a.k == 0 || inputs_aligned(a), warps});
  return found;
}

std::vector<LaunchConfig> list_gemm_configs(const GemmProblem& a, const DeviceTraits& device) {
  std::vector<LaunchConfig> list;
  const auto offer = [&](const auto& config) {
    if (suits(config, a, device)) kGemmKnobs.add(list, knobs_for(a, config));
  };
  std::visit(offer, choose_gemm_config(a, device));
  if (a.k == 0) return list;

  const bool has_tma = device.wgmma && inputs_aligned(a);
  if (a.m <= (has_tma ? 64 : 256) || is_small_for_decode(a, device))
    std::ranges::for_each(decode_candidates(a, device), offer);
  for (int warps = 4; a.m > 4 && warps <= StreamConfig::kMaxWarps; ++warps) offer(StreamConfig{warps});
  if (has_tma) {
    for (const GemmConfig& config : hopper_candidates(a, device)) std::visit(offer, config);
  } else {
    for (const int warps : {TiledConfig::kFewWarps, TiledConfig::kManyWarps})
      offer(TiledConfig{inputs_aligned(a), warps});
  }
  return list;
}

}  // namespace kernelmark::detail
