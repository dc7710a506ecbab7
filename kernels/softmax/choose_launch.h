// How softmax spreads its rows over the card. The tables are in order of preference, from sweeps on an H100.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/common/row_config.h"

namespace kernelmark::detail {

/// The last holds a vocabulary of 163,840 in 16 bits, with two blocks on an SM.
inline constexpr auto kSoftmaxLayouts = std::to_array<RowLayout>({
    {.vectors = 2, .threads = 4, .rows_per_block = 64},
    {.vectors = 2, .threads = 8, .rows_per_block = 32},
    {.vectors = 2, .threads = 16, .rows_per_block = 16},
    {.vectors = 2, .threads = 32, .rows_per_block = 8},
    {.vectors = 1, .threads = 128, .max_blocks_per_sm = 8},
    {.vectors = 2, .threads = 64, .rows_per_block = 4},
    {.vectors = 2, .threads = 128},
    {.vectors = 2, .threads = 256},
    {.vectors = 1, .threads = 256, .cluster = 4, .max_blocks_per_sm = 2},
    {.vectors = 3, .threads = 256},
    {.vectors = 2, .threads = 256, .cluster = 2},
    {.vectors = 2, .threads = 256, .cluster = 4},
    {.vectors = 2, .threads = 256, .cluster = 8},
    {.vectors = 4, .threads = 256, .cluster = 8},
    {.vectors = 4, .threads = 512, .cluster = 8},
    {.vectors = 5, .threads = 512, .cluster = 8},
});

/// A thread holds `vectors` of both y and dy.
inline constexpr auto kSoftmaxBwdLayouts = std::to_array<RowLayout>({
    {.vectors = 1, .threads = 16, .rows_per_block = 16},
    {.vectors = 2, .threads = 16, .rows_per_block = 16},
    {.vectors = 1, .threads = 64, .rows_per_block = 4},
    {.vectors = 2, .threads = 64, .rows_per_block = 4},
    {.vectors = 2, .threads = 128},
    {.vectors = 1, .threads = 256, .cluster = 2},
    {.vectors = 2, .threads = 256, .cluster = 2},
    {.vectors = 2, .threads = 256, .cluster = 4},
    {.vectors = 2, .threads = 256, .cluster = 8},
    {.vectors = 4, .threads = 256, .cluster = 8},
    {.vectors = 5, .threads = 512, .cluster = 8},
});

/// For the rows that no layout holds. A row is `width` accesses, which over all inputs read `access_bytes` each. A
/// thread makes `at_a_time` at once.
Walk choose_walk(std::int64_t rows, std::int64_t width, int access_bytes, int at_a_time, const DeviceTraits& device);

bool can_walk(const Walk& walk);

/// Accesses of a row that one block of a cluster takes.
std::int64_t slice_of(std::int64_t width, int cluster);

/// 0 where a slice outgrows shared memory.
int staged_bytes(std::int64_t slice_bytes, const DeviceTraits& device);

}  // namespace kernelmark::detail
