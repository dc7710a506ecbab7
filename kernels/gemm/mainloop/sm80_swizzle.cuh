// A stage of the mma.sync GEMMs in shared memory: rows of 128 bytes of K, whose 16-byte vectors are swizzled so that
// the eight rows of one ldmatrix meet different banks.
#pragma once

#include <cstdint>

#include "kernels/common/sizes.h"
#include "kernels/gemm/config.h"

namespace kernelmark::detail {

inline constexpr int kTiledRowVectors = TiledConfig::kRowBytes / kVectorBytes;

/// From the start of a stage.
__device__ __forceinline__ std::uint32_t swizzled_offset(int row, int vector) {
  return row * TiledConfig::kRowBytes + (vector ^ (row % 8)) * kVectorBytes;
}

}  // namespace kernelmark::detail
