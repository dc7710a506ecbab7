// The epilogue's store through shared memory and the TMA, overlapped with the next tile's mainloop.
//
// A finished tile is only rounded into spare registers. It leaves later, in subtiles of 16 rows x 64 columns: stmatrix
// into a buffer of the warp's own, then a TMA store. No warp waits for another. The TMA clips at the edges of y alone,
// so a tile's `row_end` must be m.
#pragma once

#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/tensor_map.h"
#include "kernels/gemm/epilogue/output_type.cuh"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

/// Each consumer warp has its own.
template <class T, int kN>
class TmaStore {
  static constexpr int kSubtileCols = 64;
  static constexpr int kSubtileBytes = 16 * kSubtileCols * kGemmOutputBytes;

 public:
  static constexpr int kSubtiles = ceil_div(kN, kSubtileCols);
  static constexpr int kBuffers = kSubtiles == 1 ? 1 : 2;
  static constexpr int kBytesPerWarp = kBuffers * kSubtileBytes;

  struct Params {
    CUtensorMap whole;
    CUtensorMap last;  ///< For a tile's last subtile, which may be narrower.
  };

  static cudaError_t plan(Params& p, const GemmProblem& a) {
    const MatrixSpan y{a.y, a.m, a.n, a.y_stride};
    const cudaError_t status = make_tensor_map(p.whole, y, 16, kSubtileCols);
    return status != cudaSuccess ? status : make_tensor_map(p.last, y, 16, kN - (kSubtiles - 1) * kSubtileCols);
  }

  /// `buffers` is the shared-memory address of kBytesPerWarp for each warp.
  __device__ TmaStore(const Params& p, const GemmParams& gemm, std::uint32_t buffers, int warp)
      : p_(p), gemm_(gemm), buffers_(buffers + warp * kBytesPerWarp), warp_(warp) {
    if (warp < 2 && ptx::elect_one()) ptx::prefetch_tensor_map(warp == 0 ? p.whole : p.last);
  }

  /// As a tile enters the mainloop: the time to load what its store will need.
  __device__ void begin(const WorkTile& /*tile*/) const {}

  /// Takes a finished tile. All of the one before must have been drained.
  __device__ void take(const float (&d)[kN / 2], const WorkTile& tile) {
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
#pragma unroll
      for (int i = 0; i < kN / 4; ++i) words_[i] = Word<Y>::pack(d + 2 * i);
    });
    row_ = tile.row + 16 * warp_;
    col_ = tile.col;
  }

  /// Stores the subtiles that start in a range of columns, which must be known at compile time.
  __device__ void drain(int first_col, int end) const {
#pragma unroll
    for (int i = ceil_div(first_col, kSubtileCols); i * kSubtileCols < end; ++i) {
      if (row_ >= gemm_.m) continue;
      i == 0 ? ptx::tma_store_wait<0>() : ptx::tma_store_wait<kBuffers - 1>();
      store_subtile(i, buffers_ + i % kBuffers * kSubtileBytes);
    }
  }

  /// Stores a block's last tile all at once, through this warp's rows of x in the mainloop's stages, which are spent.
  template <class Mainloop>
  __device__ void flush(const Mainloop& mainloop) const {
    ptx::warpgroup_sync(warp_ / 4);
    if (row_ < gemm_.m) {
#pragma unroll
      for (int i = 0; i < kSubtiles; ++i) store_subtile(i, mainloop.stage(i) + warp_ * kSubtileBytes);
    }
    ptx::tma_store_wait<0>();
  }

 private:
  __device__ void store_subtile(int index, std::uint32_t buffer) const {
    const int lane = threadIdx.x % kWarpSize;
    const int cols = min(kSubtileCols, kN - index * kSubtileCols);
    const bool whole = cols == kSubtileCols;  // Only those are swizzled.
    __syncwarp();
#pragma unroll
    for (int col = 0; col < cols; col += 16) {
      const int vector = (col * kGemmOutputBytes / kVectorBytes + lane / 16) ^ (whole ? lane % 8 : 0);
      const std::uint32_t row = buffer + lane % 16 * cols * kGemmOutputBytes + vector * kVectorBytes;
      const std::uint32_t* words = words_ + (index * kSubtileCols + col) / 4;
      col + 8 == cols ? ptx::stmatrix_x2(row, words) : ptx::stmatrix(row, words);
    }
    ptx::fence_proxy_async();
    __syncwarp();
    if (ptx::elect_one()) ptx::tma_store(whole ? p_.whole : p_.last, col_ + index * kSubtileCols, row_, buffer);
  }

  const Params& p_;
  const GemmParams& gemm_;
  std::uint32_t buffers_;
  int warp_;
  std::uint32_t words_[kN / 4] = {};
  int row_ = INT32_MAX;  // Nothing to store yet.
  int col_ = 0;
};

}  // namespace kernelmark::detail
