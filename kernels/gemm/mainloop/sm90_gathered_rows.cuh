// The x operand of a grouped GEMM. The TMA can neither gather rows nor stop at a group's end, so two warps copy them
// with cp.async, into the layout that the TMA's 128-byte swizzle would leave.
#pragma once

#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/common/sm90_pipeline.cuh"
#include "kernels/gemm/mainloop/sm90_params.h"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

inline constexpr int kGatherThreads = 2 * kWarpSize;

/// The row of x behind a row of the groups, which must exist.
__device__ __forceinline__ std::uint32_t source_row(const GroupedLoads& loads, int row) {
  return loads.x_rows != nullptr ? loads.x_rows[row] : row;
}

/// By each of kGatherThreads, for all k-blocks of a tile. Rows past the group's end keep stale values, which spoil only
/// outputs that do not exist.
template <class T, int kM, int kStageBytes>
__device__ __forceinline__ void gather_rows(const MainloopParams& p, const WorkTile& tile, int thread,
                                            std::uint32_t first_stage, Pipeline<Scope::kCluster>& pipeline) {
  constexpr int kRowBytes = HopperTile::kRowBytes;
  constexpr int kPerVector = kVectorBytes / sizeof(T);
  constexpr int kRowsAtOnce = kGatherThreads / 8;
  static_assert(kRowsAtOnce == 8, "a thread's rows all have the same swizzle");
  const int own_row = thread / 8;
  const int rows_left = tile.row_end - tile.row - own_row;
  std::uint32_t rows[kM / kRowsAtOnce];
#pragma unroll
  for (int i = 0; i < kM / kRowsAtOnce; ++i)
    rows[i] = source_row(p.grouped, min(tile.row + own_row + i * kRowsAtOnce, tile.row_end - 1));

  const std::uint32_t own_vector = first_stage + own_row * kRowBytes + (thread % 8 ^ own_row) * kVectorBytes;
#pragma unroll 1
  for (int block = 0; block < tile.k.count; ++block, pipeline.advance()) {
    const int k = (tile.k[block] * 8 + thread % 8) * kPerVector;
    const T* x = static_cast<const T*>(p.gemm.x) + (k < p.gemm.k ? k : 0);
    pipeline.producer_acquire();
#pragma unroll
    for (int i = 0; i < kM / kRowsAtOnce; ++i) {
      ptx::cp_async_if(i * kRowsAtOnce < rows_left,
                       own_vector + pipeline.stage() * kStageBytes + i * kRowsAtOnce * kRowBytes,
                       row_of(x, rows[i], p.gemm.x_stride), k < p.gemm.k);
    }
    ptx::cp_async_mbarrier_arrive(pipeline.full_barrier());
  }
}

}  // namespace kernelmark::detail
