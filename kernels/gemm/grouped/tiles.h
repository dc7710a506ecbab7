#pragma once

#include <array>

#include "kernels/gemm/config.h"

namespace kernelmark::detail {

/// Of Hopper's grouped GEMM. A gated FP8 tile must make a whole block of 128 outputs, and so is 256 wide.
inline constexpr auto kGroupedTiles = std::to_array<HopperTile>({{64, 256}, {128, 256}, {64, 128}});

enum GroupedTile { kFewRows, kManyRows, kFewTiles };

}  // namespace kernelmark::detail
