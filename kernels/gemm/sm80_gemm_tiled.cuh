// The product for many tokens on any card from sm_80 on, and for rows that no wide load can serve.
//
// A block owns 128 x 128 outputs, and each of its eight warps 64 x 32 of them. Slices of 128 bytes along K pass through
// three stages of shared memory, so that two are in flight while the third is multiplied. A row there is 128 bytes,
// with its vectors permuted so that the eight rows of one ldmatrix meet different banks.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/outputs.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

struct Tiled {
  static constexpr int kSide = TiledConfig::kSide;
  template <class T>
  static constexpr int kK = TiledConfig::kRowBytes / sizeof(T);
  static constexpr int kStages = 3;
  static constexpr int kThreads = TiledConfig::kWarps * kWarpSize;
  static constexpr int kRowVectors = TiledConfig::kRowBytes / kVectorBytes;
  static constexpr int kOperandVectors = kSide * kRowVectors;
  static constexpr int kSharedBytes = kStages * 2 * kOperandVectors * kVectorBytes;
  static_assert(kSharedBytes <= 99 << 10, "the least that a card from sm_80 on gives a block");

  static __device__ int place(int row, int vector) { return row * kRowVectors + (vector ^ (row % 8)); }
};

/// Starts the copy of 128 rows of a slice. Rows past the end repeat the last one, and K past its end is zeros.
template <class T, bool kAligned>
__device__ __forceinline__ void stage_rows(uint4* stage, const void* matrix, std::uint32_t stride, int first_row,
                                           int rows, int first_k, int k) {
#pragma unroll
  for (int i = 0; i < Tiled::kOperandVectors / Tiled::kThreads; ++i) {
    const int row = (i * Tiled::kThreads + threadIdx.x) / Tiled::kRowVectors;
    const int vector = threadIdx.x % Tiled::kRowVectors;
    const int col = first_k + vector * int{kVectorBytes / sizeof(T)};
    const T* source =
        row_of(static_cast<const T*>(matrix), min(first_row + row, rows - 1), stride) + (col < k ? col : 0);
    uint4* target = stage + Tiled::place(row, vector);
    if constexpr (kAligned) {
      ptx::copy_async(ptx::shared_address(target), source, col < k);
    } else {
      *target = gather_vector(source, k - col);
    }
  }
}

template <class T, bool kAligned>
__global__ void __launch_bounds__(Tiled::kThreads) gemm_tiled(const GemmParams p) {
  extern __shared__ uint4 stages[];  // [stage][x, w][row][vector]

  // Neighbouring blocks share their weights.
  const int row_tiles = static_cast<int>(ceil_div(p.m, Tiled::kSide));
  const int first_row = blockIdx.x % row_tiles * Tiled::kSide;
  const int first_col = blockIdx.x / row_tiles * Tiled::kSide;
  const int lane = threadIdx.x % kWarpSize;
  const int warp_row = threadIdx.x / kWarpSize % 2 * 64;
  const int warp_col = threadIdx.x / kWarpSize / 2 * 32;

  const int slices = static_cast<int>(ceil_div(p.k, Tiled::kK<T>));
  const auto stage_of = [&](int slice) { return stages + slice % Tiled::kStages * 2 * Tiled::kOperandVectors; };
  const auto fetch = [&](int slice) {
    if (slice < slices) {
      const int k = slice * Tiled::kK<T>;
      stage_rows<T, kAligned>(stage_of(slice), p.x, p.x_stride, first_row, p.m, k, p.k);
      stage_rows<T, kAligned>(stage_of(slice) + Tiled::kOperandVectors, p.w, p.w_stride, first_col, p.n, k, p.k);
    }
    ptx::commit_copies();
  };

  ptx::take_turn_if(p.pdl);
  for (int slice = 0; slice < Tiled::kStages - 1; ++slice) fetch(slice);

  // Multiply. The one barrier says both that this slice has arrived and that the one before is used up.
  float d[4][4][4] = {};
  for (int slice = 0; slice < slices; ++slice) {
    ptx::wait_for_copies<Tiled::kStages - 2>();
    __syncthreads();
    fetch(slice + Tiled::kStages - 1);

    float unscaled[4][4][4] = {};
    auto& sums = kIsE4m3<T> ? unscaled : d;
#pragma unroll
    for (int vector = 0; vector < Tiled::kRowVectors; vector += 2) {
      const auto fragment = [&](int row) {
        return ptx::load_matrices(
            ptx::shared_address(stage_of(slice) + Tiled::place(row + lane % 16, vector + lane / 16)));
      };
      const uint4 b[] = {fragment(Tiled::kSide + warp_col), fragment(Tiled::kSide + warp_col + 16)};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const uint4 a = fragment(warp_row + 16 * i);
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          ptx::mma<T>(sums[i][2 * j], a, b[j].x, b[j].z);
          ptx::mma<T>(sums[i][2 * j + 1], a, b[j].y, b[j].w);
        }
      }
    }
    if constexpr (kIsE4m3<T>) {
      const float w_scale = *w_scales(p, first_col).at(slice);
#pragma unroll
      for (int row = 0; row < 64; row += 8) {
        const float scale = *x_scales(p, first_row + warp_row + row + lane / 4).at(slice) * w_scale;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int at = row % 16 / 4 + i % 2;
          d[row / 16][i / 2][at] += unscaled[row / 16][i / 2][at] * scale;
        }
      }
    }
  }

  // Store.
#pragma unroll
  for (int i = 0; i < 4; ++i) {
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int row = first_row + warp_row + 16 * i + lane / 4;
      const int col = first_col + warp_col + 8 * j + lane % 4 * 2;
      if (kIsE4m3<T> && p.scales.by_column) {
#pragma unroll
        for (int at = 0; at < 4; ++at) d[i][j][at] *= *column_scale(p, col + at % 2);
      }
      store_pair<T>(p, row, col, d[i][j][0], d[i][j][1]);
      store_pair<T>(p, row + 8, col, d[i][j][2], d[i][j][3]);
    }
  }
}

}  // namespace kernelmark::detail
