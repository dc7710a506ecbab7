#include <algorithm>

#include "kernels/sparse_gemv/config.h"

namespace kernelmark::detail {

int sparse_shared_bytes(const SparseConfig& config, std::int64_t k) {
  constexpr int kSlack = 64;  // Survivors::compact may list a thread's worth on either side of a share.
  const SparseTile& tile = kSparseTiles.at(config.tile);
  const std::int64_t share = ceil_div(std::min<std::int64_t>(k, tile.span()), config.split);
  return config.stages * tile.stage_bytes() + static_cast<int>((share + kSlack) * sizeof(std::uint32_t));
}

bool suits(const SparseConfig& config, std::int64_t k, const DeviceTraits& device) {
  const SparseTile& tile = kSparseTiles.at(config.tile);
  const int rows_of_sums = kSparseThreads / std::max(tile.lanes, kWarpSize) + (tile.may_split ? kMaxCluster : 0) + 1;
  const int static_bytes = rows_of_sums * tile.columns() * int{sizeof(float)};
  return sparse_shared_bytes(config, k) + static_bytes <= device.shared_bytes_per_block &&
         (config.split == 1 || (device.hopper && tile.may_split));
}

// The rules are from sweeps over the built-in models on an H100. Half of the SMs can draw all that DRAM gives, and do
// best with long pieces of each row; an SM with two blocks among others with one is the last to finish.
SparseConfig choose_sparse_config(std::int64_t n, std::int64_t k, bool aligned, const DeviceTraits& device) {
  constexpr std::int64_t kLeastRowsPerBlock = 128;
  const std::int64_t sms = device.sm_count;
  SparseTile tile = aligned ? SparseTile{.lanes = 8, .x_vectors = 1} : kSparseTiles.back();
  const auto tiles = [&] { return ceil_div(n, tile.columns()); };
  const bool short_k = k <= tile.span();
  const bool brief = 2 * k <= tile.span();

  if (aligned) {
    while (tiles() > sms && tile.lanes < 64) tile.lanes *= 2;
    if (tiles() > sms) tile.lanes = brief ? 16 : 32;  // Several waves, so smaller blocks.
    const bool no_cluster = !device.hopper || (short_k && (6 * tiles() >= sms || k <= 1536 + 48 * tiles()));
    if (3 * tiles() < sms && no_cluster) tile.lanes = 4;
    if (!short_k) tile.x_vectors = 4;
  }

  // A cluster costs a third of a microsecond, which a short K does not win back unless the card is mostly idle.
  SparseConfig config{};
  const auto too_few = [&] {
    return (short_k && config.split == 1 ? 3 * tiles() : 2 * tiles() * config.split + 4) < sms;
  };
  while (device.hopper && (!aligned || tile.lanes == 8) && too_few() && config.split < kMaxCluster &&
         k / config.split >= 2 * kLeastRowsPerBlock) {
    config.split *= 2;
    tile.may_split = true;
  }

  const auto index_of_tile = [&] {
    return static_cast<int>(std::ranges::find(kSparseTiles, tile) - kSparseTiles.begin());
  };
  const std::int64_t blocks = tiles() * config.split;
  config.tile = index_of_tile();
  config.stages = 2 * blocks <= sms || 10 * blocks > 9 * sms ? 3 : 2;
  if ((brief && blocks > 2 * sms) || !suits(config, k, device)) config.stages = 2;
  if (!suits(config, k, device)) {
    tile.x_vectors = 1;
    config.tile = index_of_tile();
  }
  return config;
}

}  // namespace kernelmark::detail
