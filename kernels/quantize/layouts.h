#pragma once

#include <array>

#include "kernels/common/row_layout.h"

namespace kernelmark::detail {

/// For row scaling, from sweeps on an H100. Wider rows do better on more SMs than on larger blocks.
inline constexpr auto kQuantizeLayouts = std::to_array<RowLayout>({
    {.vectors = 1, .threads = 32, .rows_per_block = 8},
    {.vectors = 2, .threads = 32, .rows_per_block = 8},
    {.vectors = 2, .threads = 64, .rows_per_block = 4},
    {.vectors = 2, .threads = 128},
    {.vectors = 2, .threads = 256},
    {.vectors = 3, .threads = 256},
    {.vectors = 4, .threads = 256},
    {.vectors = 4, .threads = 256, .cluster = 2},
    {.vectors = 4, .threads = 256, .cluster = 4},
    {.vectors = 4, .threads = 256, .cluster = 8},
    {.vectors = 8, .threads = 512},  // For cards without clusters.
});

}  // namespace kernelmark::detail
