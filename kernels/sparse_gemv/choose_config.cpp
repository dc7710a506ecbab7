#include <algorithm>
#include <tuple>

#include "kernels/sparse_gemv/config.h"

namespace kernelmark::detail {

int sparse_shared_bytes(const SparseConfig& config, std::int64_t k) {
  constexpr int kSlack = 64;  // Survivors::compact may list a thread's worth on either side of a share.
  const SparseTile& tile = kSparseTiles.at(config.tile);
  const std::int64_t share = ceil_div(std::min<std::int64_t>(k, tile.span()), config.split);
  return tile.ring_bytes() + static_cast<int>((share + kSlack) * sizeof(std::uint32_t));
}

bool suits(const SparseConfig& config, std::int64_t k, const DeviceTraits& device) {
  constexpr int kRowsOfSums = kSparseThreads / kWarpSize + kMaxCluster + 1;
  const int static_bytes = kRowsOfSums * kSparseTiles.at(config.tile).columns() * int{sizeof(float)};
  return sparse_shared_bytes(config, k) + static_bytes <= device.shared_bytes_per_block &&
         (config.split == 1 || device.hopper);
}

SparseConfig choose_sparse_config(std::int64_t n, std::int64_t k, bool aligned, const DeviceTraits& device) {
  // From sweeps on an H100, in order: enough blocks to keep DRAM busy; at least a cache line of each row; no more of a
  // cluster than that takes; long pieces of a row; and x in one go, by as few instructions as will do.
  const auto merit = [&](const SparseConfig& config) {
    const SparseTile& tile = kSparseTiles.at(config.tile);
    const std::int64_t blocks = ceil_div(n, tile.columns()) * config.split;
    return std::tuple(std::min<std::int64_t>(blocks, device.sm_count * 7 / 10), tile.lanes >= 8, -config.split,
                      tile.lanes, -ceil_div(k, tile.span()), -tile.x_vectors);
  };
  constexpr std::int64_t kLeastRowsPerBlock = 128;
  SparseConfig best{.tile = aligned ? 0 : static_cast<int>(kSparseTiles.size()) - 1};
  for (int tile = 0; tile < std::ssize(kSparseTiles); ++tile) {
    for (int split = 1; split <= kMaxCluster && (split == 1 || k / split >= kLeastRowsPerBlock); split *= 2) {
      const SparseConfig config{tile, split};
      if (kSparseTiles.at(tile).aligned == aligned && suits(config, k, device) && merit(config) > merit(best))
        best = config;
    }
  }
  return best;
}

}  // namespace kernelmark::detail
