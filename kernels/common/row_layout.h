// How kernels that keep each row in registers spread their rows over the card. Plain C++: the choice lives on the host.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "kernels/common/device_traits.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

struct RowLayout {
  int vectors;                ///< 16-byte vectors that a thread holds.
  int threads;                ///< Threads that a block gives one row.
  int rows_per_block = 1;     ///< More than one where blocks would be too small to launch at the memory's speed.
  int cluster = 1;            ///< Blocks that share a row.
  int max_blocks_per_sm = 0;  ///< If not 0, a layout for latency: chosen only while the grid is this small.

  [[nodiscard]] constexpr int capacity() const { return vectors * threads * cluster; }
  [[nodiscard]] constexpr bool many_waves() const { return max_blocks_per_sm == 0; }
};

/// In order of preference, from sweeps on an H100. Two vectors a thread and 256 threads a block are best almost
/// everywhere; wider rows do better on more SMs than on larger blocks, because their stores then overlap others' loads.
inline constexpr auto kRowLayouts = std::to_array<RowLayout>({
    {.vectors = 1, .threads = 8, .rows_per_block = 32},
    {.vectors = 1, .threads = 16, .rows_per_block = 16},
    {.vectors = 1, .threads = 32, .rows_per_block = 8},
    {.vectors = 1, .threads = 64, .rows_per_block = 2},
    {.vectors = 1, .threads = 128, .max_blocks_per_sm = 8},
    {.vectors = 2, .threads = 64, .rows_per_block = 4},
    {.vectors = 2, .threads = 128},
    {.vectors = 2, .threads = 256, .max_blocks_per_sm = 4},
    {.vectors = 2, .threads = 256},
    {.vectors = 1, .threads = 256, .cluster = 4, .max_blocks_per_sm = 2},
    {.vectors = 2, .threads = 256, .cluster = 2},
    {.vectors = 2, .threads = 512},
    {.vectors = 2, .threads = 128, .cluster = 8, .max_blocks_per_sm = 1},
    {.vectors = 2, .threads = 256, .cluster = 4},
    {.vectors = 2, .threads = 1024},
    {.vectors = 2, .threads = 256, .cluster = 8},
    {.vectors = 2, .threads = 1024, .cluster = 8},
});

/// For rows that are peeled (peeled_row.cuh), in order of preference, from sweeps on an H100 and an H200. Peeling costs
/// each thread a fixed number of instructions, so more vectors a thread do better here. The last holds 163,840 in 16
/// bits.
inline constexpr auto kPeeledLayouts = std::to_array<RowLayout>({
    {.vectors = 3, .threads = 32, .rows_per_block = 8},
    {.vectors = 1, .threads = 128},
    {.vectors = 2, .threads = 128},
    {.vectors = 2, .threads = 256},
    {.vectors = 3, .threads = 256},
    {.vectors = 4, .threads = 256},
    {.vectors = 3, .threads = 256, .cluster = 2},
    {.vectors = 4, .threads = 256, .cluster = 2},
    {.vectors = 3, .threads = 256, .cluster = 4},
    {.vectors = 4, .threads = 256, .cluster = 4},
    {.vectors = 4, .threads = 1024},
    // A second or third wave of clusters costs a whole trip to memory, so slimmer blocks serve while they save one.
    {.vectors = 4, .threads = 256, .cluster = 8, .max_blocks_per_sm = 4},
    {.vectors = 6, .threads = 128, .cluster = 8, .max_blocks_per_sm = 20},
    {.vectors = 8, .threads = 128, .cluster = 8, .max_blocks_per_sm = 12},
    {.vectors = 4, .threads = 256, .cluster = 8},
    {.vectors = 6, .threads = 256, .cluster = 8},
    {.vectors = 8, .threads = 256, .cluster = 8},
    {.vectors = 10, .threads = 256, .cluster = 8},
});

/// The most vectors that the body of a peeled row can have.
constexpr std::int64_t peeled_vectors(std::int64_t cols, std::int64_t element_bytes) {
  const std::int64_t per_vector = kVectorBytes / element_bytes;
  return std::max<std::int64_t>(cols - (2 * per_vector - 1), 0) / per_vector;
}

/// An index into `layouts`; nothing where a row is too wide for them.
std::optional<int> choose_row_layout(std::int64_t rows, std::int64_t row_vectors, const DeviceTraits& device,
                                     std::span<const RowLayout> layouts = kRowLayouts);

/// Row r asks the L2 for row r + ahead, if r is below `below`.
struct RowPrefetch {
  std::int64_t ahead = 0;
  std::int64_t below = 0;
};

/// For each SM, about what its resident blocks have in flight: 4 MB in all on an H100, where 3 to 5 MB do equally well.
inline constexpr int kUsualPrefetchKb = 32;

/// For rows that each read `row_bytes`.
RowPrefetch choose_prefetch(std::int64_t rows, std::int64_t row_bytes, const DeviceTraits& device,
                            int kb_per_sm = kUsualPrefetchKb);

}  // namespace kernelmark::detail
