// Batched GEMM of small matrices on mma.sync, where the time is that of one trip to memory.
//
// Grid: (tiles of tokens x tiles of w's rows) x 1 x heads.
// Warps: a grid of them over the tile. All of them copy and all multiply.
// Shared memory: so many stages of [rows of x, then rows of w][128 bytes of K] that a model's whole K is in flight at
// once. The rows of w are permuted, so that each lane ends with neighbouring columns of y.
#pragma once

#include "kernelmark/batched_gemm.h"
#include "kernels/common/access.cuh"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/mainloop/sm80_swizzle.cuh"

namespace kernelmark::detail {

/// Each warp has `kWarpSide` rows and as many columns of the tile.
template <int kWarpsM, int kWarpsN, int kWarpSide, int kStageCount>
struct BatchedTile {
  static constexpr int kSide = kWarpSide;
  static constexpr int kM = kWarpsM * kSide;
  static constexpr int kN = kWarpsN * kSide;
  static constexpr int kK = 64;
  static constexpr int kThreads = kWarpsM * kWarpsN * kWarpSize;
  static constexpr int kStages = kStageCount;
  static constexpr int kStageBytes = (kM + kN) * TiledConfig::kRowBytes;

  /// The column of y that a row of w in shared memory is for. An MMA gives a lane two of each 8 rows.
  static __device__ int column_of(int row) {
    const int in_warp = row % kSide;
    return row - in_warp + in_warp % 8 / 2 * (kSide / 4) + in_warp / 8 * 2 + in_warp % 2;
  }
};

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::kThreads) gemm_batched(const __grid_constant__ BatchedGemmArgs a) {
  constexpr int kSide = Tile::kSide;
  constexpr int kRowsAtOnce = Tile::kThreads / kTiledRowVectors;
  extern __shared__ __align__(128) uint4 stages[];
  const auto stage_of = [](int k_block) {
    return ptx::shared_address(stages) + k_block % Tile::kStages * Tile::kStageBytes;
  };

  const auto m = static_cast<int>(a.m);
  const auto n = static_cast<int>(a.n);
  const auto k = static_cast<int>(a.k);
  const unsigned row_tiles = (m + Tile::kM - 1) / Tile::kM;
  const int first_row = blockIdx.x % row_tiles * Tile::kM;
  const int first_col = blockIdx.x / row_tiles * Tile::kN;
  const int lane = threadIdx.x % kWarpSize;
  const int warp_row = threadIdx.x / kWarpSize / (Tile::kN / kSide) * kSide;
  const int warp_col = threadIdx.x / kWarpSize % (Tile::kN / kSide) * kSide;

  // Rows past the end are not copied. They only reach outputs that are not stored.
  const auto copy = [&](int k_block) {
    const int vector = threadIdx.x % kTiledRowVectors;
    const int col = k_block * Tile::kK + 8 * vector;
#pragma unroll
    for (int first = 0; first < Tile::kM + Tile::kN && k_block * Tile::kK < k; first += kRowsAtOnce) {
      const int row = first + threadIdx.x / kTiledRowVectors;
      const bool is_x = first < Tile::kM;
      const int own = is_x ? first_row + row : first_col + Tile::column_of(row - Tile::kM);
      const T* source = is_x ? row_of(static_cast<const T*>(a.x), own, a.x_stride) + blockIdx.z * k
                             : row_of(static_cast<const T*>(a.w), blockIdx.z * n + own, a.w_stride);
      ptx::cp_async_if(own < (is_x ? m : n), stage_of(k_block) + swizzled_offset(row, vector), source + col, col < k);
    }
    ptx::cp_async_commit();
  };

  ptx::wait_and_launch_dependents_if(a.options.pdl);
#pragma unroll
  for (int k_block = 0; k_block < Tile::kStages - 1; ++k_block) copy(k_block);

  // Mainloop. Its one barrier says both that this k-block has arrived and that the one before has been read.
  float d[kSide / 16][kSide / 2] = {};
  for (int k_block = 0; k_block * Tile::kK < k; ++k_block) {
    ptx::cp_async_wait<Tile::kStages - 2>();
    __syncthreads();
    copy(k_block + Tile::kStages - 1);
#pragma unroll
    for (int step = 0; step < Tile::kK / 16; ++step) {
      const auto fragment = [&](int row) {
        return ptx::ldmatrix(stage_of(k_block) + swizzled_offset(row + lane % 16, 2 * step + lane / 16));
      };
      uint4 x[kSide / 16];
#pragma unroll
      for (int i = 0; i < kSide / 16; ++i) x[i] = fragment(warp_row + 16 * i);
#pragma unroll
      for (int col = 0; col < kSide; col += 16) {
        const uint4 w = fragment(Tile::kM + warp_col + col);
#pragma unroll
        for (int i = 0; i < kSide / 16; ++i) {
          ptx::mma<T>(d[i] + col / 2, x[i], w.x, w.z);
          ptx::mma<T>(d[i] + col / 2 + 4, x[i], w.y, w.w);
        }
      }
    }
  }

  // Epilogue.
  struct alignas(kSide / 2) Columns {
    std::uint32_t words[kSide / 8];
  };
  const unsigned head_start = blockIdx.z * static_cast<unsigned>(a.y_head_cols());
  const int col = first_col + warp_col + lane % 4 * (kSide / 4);
#pragma unroll
  for (int i = 0; i < kSide / 8; ++i) {
    const int row = first_row + warp_row + 8 * i + lane / 4;
    Columns columns;
#pragma unroll
    for (int j = 0; j < kSide / 8; ++j) columns.words[j] = Word<T>::pack(d[i / 2] + 4 * j + i % 2 * 2);
    if (row < m && col < n)
      *reinterpret_cast<Columns*>(row_of(static_cast<T*>(a.y), row, a.y_stride) + head_start + col) = columns;
  }
}

}  // namespace kernelmark::detail
