#pragma once

#include "kernels/common/dispatch.cuh"
#include "kernels/w4a16/config.h"
#include "kernels/w4a16/dequantize.cuh"

namespace kernelmark::detail {

/// Calls `launch.operator()<Kind, tokens, row tiles>()`, for a tile among `kTiles`.
template <const auto& kTiles, class Launch>
cudaError_t dispatch_w4(const W4Shape& shape, const W4Tile& tile, const Launch& launch) {
  const auto index = static_cast<int>(std::ranges::find(kTiles, tile) - kTiles.begin());
  return dispatch_index<kTiles.size()>(index, [&]<int kIndex>() {
    return dispatch_16_bits(shape.dtype, [&]<class T>() {
      const auto with = [&]<class Kind>(Kind) {
        return launch.template operator()<Kind, kTiles[kIndex].tokens, kTiles[kIndex].row_tiles>();
      };
      if (shape.format == W4Format::kMxfp4) return with(WeightKind<T, true, true>{});
      return PackedLayout(shape).groups_log2 > 0 ? with(WeightKind<T, false, true>{})
                                                 : with(WeightKind<T, false, false>{});
    });
  });
}

}  // namespace kernelmark::detail
