// Portable grouped GEMM on mma.sync, for cards without wgmma. It is made for few rows a group, where the time is that
// of reading the weights.
//
// Grid: persistent, a few blocks for each SM, on tiles of 32 rows x 128 rows of w.
// Warps: all alike, side by side along N. They share the rows of x through the L1.
// Shared memory: only the scheduler's table.
//
// As in the decode GEMM, each lane's 16-byte loads feed the MMAs as they come, from registers.
#pragma once

#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/epilogue/gated_store.cuh"
#include "kernels/gemm/epilogue/scattered_rows.cuh"
#include "kernels/gemm/grouped/grouped_scheduler.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

struct PortableGroupedParams {
  static constexpr int kWarps = 4;
  static constexpr int kRowTiles = 2;
  static constexpr int kWarpCols = 32;
  static constexpr int kM = 16 * kRowTiles;
  static constexpr int kN = kWarps * kWarpCols;
  static constexpr int kBlocksPerSm = 3;

  GroupedSchedulerParams scheduler;
  GemmParams gemm;
  const std::int32_t* x_rows;
  ScatterParams scatter;
  GatedStoreParams gated;
};

/// By a warp: 16 rows x kCols columns, with bias and weight.
template <class T, int kCols>
__device__ __forceinline__ void store_scattered(const PortableGroupedParams& p, const float (&d)[kCols / 2],
                                                int first_row, const WorkTile& tile) {
  const GemmParams& gemm = p.gemm;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const ScatteredRow row(p.scatter, first_row + threadIdx.x % kWarpSize / 4 + 8 * half, tile);
#pragma unroll
    for (int j = 0; j < kCols; j += 8) {
      const int col = tile.col + j + threadIdx.x % 4 * 2;
      if (row.target < 0 || col >= gemm.n) continue;
      with_output_type<T>(gemm, [&]<class Y>(Y) {
        float pair[2] = {};
        if (gemm.bias != nullptr)
          Word<Y>::unpack(*reinterpret_cast<const std::uint32_t*>(row_of(gemm.bias, tile.group, gemm.n) + col), pair);
        for (int i = 0; i < 2; ++i) pair[i] = (pair[i] + d[j / 2 + 2 * half + i]) * row.weight;
        *reinterpret_cast<std::uint32_t*>(row_of(static_cast<Y*>(gemm.y), row.target, gemm.y_stride) + col) =
            Word<Y>::pack(pair);
      });
    }
  }
}

template <class T, bool kGated>
__global__ void __launch_bounds__(PortableGroupedParams::kWarps* kWarpSize, PortableGroupedParams::kBlocksPerSm)
    gemm_grouped_portable(const __grid_constant__ PortableGroupedParams p) {
  constexpr int kRowTiles = PortableGroupedParams::kRowTiles;
  constexpr int kCols = PortableGroupedParams::kWarpCols;
  constexpr int kColTiles = kCols / 8;
  constexpr int kPerVector = kVectorBytes / sizeof(T);
  using Scheduler = GroupedScheduler<PortableGroupedParams::kM>;
  const GemmParams& gemm = p.gemm;
  const int lane = threadIdx.x % kWarpSize;

  ptx::wait_and_launch_dependents_if(gemm.pdl);
  Scheduler::prepare(p.scheduler);
  for (Scheduler scheduler(p.scheduler, gemm, {Multicast::kNone}); !scheduler.done(); scheduler.advance()) {
    WorkTile tile = scheduler.tile();
    tile.col += threadIdx.x / kWarpSize * (kGated ? kCols / 2 : kCols);
    const int cols = kGated ? gemm.n / 2 : gemm.n;
    if (tile.col >= cols) continue;

    // Rows and columns past the end repeat the last one, and are not stored.
    int x_rows[kRowTiles][2];
    int w_cols[kColTiles];
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      const int row = min(tile.row + 8 * i + lane / 4, tile.row_end - 1);
      x_rows[i / 2][i % 2] = p.x_rows != nullptr ? p.x_rows[row] : row;
    }
#pragma unroll
    for (int j = 0; j < kColTiles; ++j) {
      const int half = kGated ? 2 * j / kColTiles : 0;
      w_cols[j] = half * cols + min(tile.col + 8 * j - half * kCols / 2, cols - 8);
    }
    const T* w = row_of(static_cast<const T*>(gemm.w), tile.group * gemm.n + lane / 4, gemm.w_stride);

    // Mainloop.
    float d[kRowTiles][kCols / 2] = {};
#pragma unroll 1
    for (int block = 0; block < tile.k.count; ++block) {
      const auto load = [&](uint4(&both)[2], const T* row) {
#pragma unroll
        for (int step = 0; step < 2; ++step) {
          const int k = (8 * block + 4 * step + lane % 4) * kPerVector;
          ptx::load_if(k < gemm.k, both[step], reinterpret_cast<const uint4*>(row + k));
        }
      };
      uint4 b[kColTiles][2] = {};
#pragma unroll
      for (int j = 0; j < kColTiles; ++j) load(b[j], row_of(w, w_cols[j], gemm.w_stride));
#pragma unroll
      for (int i = 0; i < kRowTiles; ++i) {
        if (tile.row + 16 * i >= tile.row_end) continue;
        uint4 a[2][2] = {};
#pragma unroll
        for (int half = 0; half < 2; ++half)
          load(a[half], row_of(static_cast<const T*>(gemm.x), x_rows[i][half], gemm.x_stride));
#pragma unroll
        for (int j = 0; j < kColTiles; ++j) {
          float unscaled[4] = {};
          float* sums = kIsE4m3<T> ? unscaled : d[i] + 4 * j;
#pragma unroll
          for (int step = 0; step < 2; ++step) {
            const uint4& upper = a[0][step];
            const uint4& lower = a[1][step];
            ptx::mma<T>(sums, {upper.x, lower.x, upper.y, lower.y}, b[j][step].x, b[j][step].y);
            ptx::mma<T>(sums, {upper.z, lower.z, upper.w, lower.w}, b[j][step].z, b[j][step].w);
          }
#pragma unroll
          for (int at = 0; kIsE4m3<T> && at < 4; ++at) {
            const float scale =
                *x_scales(gemm, x_rows[i][at / 2]).at(block) * *w_scales(gemm, w_cols[j], tile.group).at(block);
            d[i][4 * j + at] = fmaf(unscaled[at], scale, d[i][4 * j + at]);
          }
        }
      }
    }

    // Epilogue.
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) {
      if constexpr (kGated) {
        GatedStore<T, kCols, /*kQuantizes=*/false>(p.gated, gemm, 0, i).take(d[i], tile);
      } else {
        store_scattered<T, kCols>(p, d[i], tile.row + 16 * i, tile);
      }
    }
  }
}

}  // namespace kernelmark::detail
