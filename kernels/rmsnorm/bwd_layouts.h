#pragma once

#include <array>

#include "kernels/common/row_layout.h"

namespace kernelmark::detail {

/// Each block fills an SM's registers, so that there are as few rows of partial sums as there are SMs.
inline constexpr auto kRmsNormBwdLayouts = std::to_array<RowLayout>({
    {.vectors = 2, .threads = 8, .rows_per_block = 64},
    {.vectors = 2, .threads = 32, .rows_per_block = 16},
    {.vectors = 2, .threads = 64, .rows_per_block = 8},
    {.vectors = 2, .threads = 128, .rows_per_block = 4},
    {.vectors = 2, .threads = 256, .rows_per_block = 2},
    {.vectors = 2, .threads = 512},
    {.vectors = 4, .threads = 512},
});

}  // namespace kernelmark::detail
