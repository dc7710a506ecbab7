// The launches of the sparse GEMV, and the choice among them. Plain C++.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernelmark/sparse_gemv.h"
#include "kernels/common/device_traits.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

inline constexpr int kSparseThreads = 512;  ///< And a warp that scouts.

/// Rows that a thread asks for at once.
constexpr int sparse_group(bool aligned) { return aligned ? 4 : 16; }

struct SparseTile {
  int lanes;               ///< Threads across a block's columns. The rest of the block takes other rows.
  int x_vectors;           ///< Of x, that a thread looks at in one go.
  bool may_split = false;  ///< Even unused, a cluster's code costs a small GEMV a percent.
  bool aligned = true;     ///< A lane takes a vector of w. Else an element.

  bool operator==(const SparseTile&) const = default;

  [[nodiscard]] constexpr int columns() const { return lanes * (aligned ? kVectorBytes / 2 : 1); }
  [[nodiscard]] constexpr int span() const { return kSparseThreads * x_vectors * kVectorBytes / 2; }
  [[nodiscard]] constexpr int stage_bytes() const {
    return kSparseThreads * sparse_group(aligned) * (aligned ? kVectorBytes : 2);
  }
};

inline constexpr auto kSparseTiles = std::to_array<SparseTile>({
    {4, 1},
    {4, 4},
    {8, 1},
    {8, 4},
    {16, 1},
    {16, 4},
    {32, 1},
    {32, 4},
    {64, 1},
    {64, 4},
    {8, 1, /*may_split=*/true},
    {8, 4, true},
    {32, 2, true, /*aligned=*/false},
});

struct SparseConfig {
  int tile;        ///< An index into kSparseTiles.
  int split = 1;   ///< Blocks of a cluster that share the survivors: 1, 2, 4 or 8.
  int stages = 2;  ///< Of the pipeline: 2 or 3.

  bool operator==(const SparseConfig&) const = default;
};

/// What a block asks for at its launch: the stages, and room for its share of the survivors.
int sparse_shared_bytes(const SparseConfig& config, std::int64_t k);

/// The config's arrays fit the card's shared memory, and it has a cluster only where the card and the tile allow.
bool suits(const SparseConfig& config, std::int64_t k, const DeviceTraits& device);

/// `aligned`: every row of w starts and ends on a multiple of 16 bytes.
SparseConfig choose_sparse_config(std::int64_t n, std::int64_t k, bool aligned, const DeviceTraits& device);

/// Nothing where no config is so named, or where that one does not suit.
std::optional<SparseConfig> find_sparse_config(const LaunchConfig& wanted, std::int64_t k, bool aligned,
                                               const DeviceTraits& device);

/// As launch_config.h promises.
std::vector<LaunchConfig> list_sparse_configs(std::int64_t n, std::int64_t k, bool aligned, const DeviceTraits& device);

/// For arguments that sparse_gemv() accepts.
cudaError_t launch_sparse_gemv(const SparseGemvArgs& args, const SparseConfig& config, const DeviceTraits& device,
                               cudaStream_t stream);

}  // namespace kernelmark::detail
