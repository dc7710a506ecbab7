#pragma once

#include <cstdint>

#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

/// Where a grouped GEMM's rows go, and times what. Null leaves them in place, or unweighted.
struct ScatterParams {
  const std::int32_t* rows;
  const float* weights;
};

/// Of one row of the groups.
struct ScatteredRow {
  int target = -1;  ///< The row of y. Negative past the group's end.
  float weight = 1;

  ScatteredRow() = default;

  __device__ ScatteredRow(const ScatterParams& p, int row, const WorkTile& tile) {
    if (row >= tile.row_end) return;
    target = p.rows != nullptr ? p.rows[row] : row;
    if (p.weights != nullptr) weight = p.weights[row];
  }
};

}  // namespace kernelmark::detail
