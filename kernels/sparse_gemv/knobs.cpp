// The sparse GEMV's configs as its users name them.
#include "kernels/common/knobs.h"

#include "kernels/sparse_gemv/config.h"

namespace kernelmark::detail {
namespace {

constexpr KnobNames<4> kSparseKnobs{{"tile_n", "tile_k", "split", "stages"}};

decltype(kSparseKnobs)::Values knobs_of(const SparseConfig& config) {
  const SparseTile& tile = kSparseTiles.at(config.tile);
  return {tile.columns(), tile.span(), config.split, config.stages};
}

/// Tiles that may split come last in their table, and so serve only where the config does.
template <class Visit>
void for_each_config(std::int64_t k, bool aligned, const DeviceTraits& device, const Visit& visit) {
  for (int tile = 0; tile < std::ssize(kSparseTiles); ++tile) {
    if (kSparseTiles.at(tile).aligned && !aligned) continue;
    for (int split = 1; split <= kMaxCluster; split *= 2) {
      for (const int stages : {2, 3}) {
        if (const SparseConfig config{tile, split, stages}; suits(config, k, device)) visit(config);
      }
    }
  }
}

}  // namespace

std::optional<SparseConfig> find_sparse_config(const LaunchConfig& wanted, std::int64_t k, bool aligned,
                                               const DeviceTraits& device) {
  const auto values = kSparseKnobs.read(wanted);
  std::optional<SparseConfig> found;
  for_each_config(k, aligned, device, [&](const SparseConfig& config) {
    if (!found && knobs_of(config) == values) found = config;
  });
  return found;
}

std::vector<LaunchConfig> list_sparse_configs(std::int64_t n, std::int64_t k, bool aligned,
                                              const DeviceTraits& device) {
  std::vector<LaunchConfig> list;
  kSparseKnobs.add(list, knobs_of(choose_sparse_config(n, k, aligned, device)));
  for_each_config(k, aligned, device, [&](const SparseConfig& config) {
    if (kSparseTiles.at(config.tile).aligned == aligned) kSparseKnobs.add(list, knobs_of(config));
  });
  return list;
}

}  // namespace kernelmark::detail
