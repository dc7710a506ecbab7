// Multistage mma.sync GEMM, for many tokens on any card from sm_80 on, and for rows that no wide load can serve.
//
// Grid: a block for each 128 x 128 outputs, rasterized in bands so that the blocks in flight share operands in the L2.
// Warps: two rows of them, each with 64 rows of the tile. All of them copy and all multiply.
// Shared memory: three stages of [rows of x, then rows of w][128 bytes of K], filled by cp.async.
//
// The mainloop is software-pipelined twice over: two k-blocks are in flight while a third is multiplied, and each MMA
// step runs while the next one's fragments load, across the barrier too.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/tile_scale_and_bias.cuh"
#include "kernels/gemm/mainloop/sm80_swizzle.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

/// One thread's copies of an operand's tile: the same vector of K in every `kThreads / 8`th row. Rows and K past their
/// ends become zeros.
template <class T, int kThreads, bool kAligned>
class TileCopies {
 public:
  static constexpr int kRowStep = kThreads / kTiledRowVectors;
  static constexpr int kCount = TiledConfig::kSide / kRowStep;

  __device__ TileCopies(const void* matrix, std::uint32_t stride, int first_row, int rows, int k) : stride_(stride) {
    const int row = first_row + threadIdx.x / kTiledRowVectors;
    const int col = threadIdx.x % kTiledRowVectors * int{kVectorBytes / sizeof(T)};
    source_ = row_of(static_cast<const T*>(matrix), row, stride) + col;
    rows_left_ = rows - row;
    k_left_ = k - col;
  }

  /// Starts copy `i` of the current k-block.
  __device__ void start(int i, std::uint32_t tile) const {
    const std::uint32_t target = tile +
                                 swizzled_offset(threadIdx.x / kTiledRowVectors, threadIdx.x % kTiledRowVectors) +
                                 i * kRowStep * TiledConfig::kRowBytes;
    const T* source = row_of(source_, i * kRowStep, stride_);
    const bool row_exists = i * kRowStep < rows_left_;
    if constexpr (kAligned) {
      ptx::cp_async(target, source, row_exists && k_left_ > 0);
    } else {
      *static_cast<uint4*>(__cvta_shared_to_generic(target)) = gather_vector(source, row_exists ? k_left_ : 0);
    }
  }

  __device__ void next_k_block() {
    source_ += TiledConfig::kRowBytes / sizeof(T);
    k_left_ -= TiledConfig::kRowBytes / sizeof(T);
  }

 private:
  const T* source_;
  std::uint32_t stride_;
  int rows_left_;
  int k_left_;
};

/// A warp's operands for one MMA step, which is 32 bytes of K: 64 rows of x and `kCols` of w.
template <class T, int kCols>
struct Fragments {
  uint4 x[4];
  uint4 w[kCols / 16];

  __device__ void load(std::uint32_t x_rows, std::uint32_t w_rows, int step) {
    const int lane = threadIdx.x % kWarpSize;
    const std::uint32_t own = swizzled_offset(lane % 16, 2 * step + lane / 16);
    // Here a matrix is eight rows, and the two halves of K lie in neighbouring registers, as the MMA takes them.
    const std::uint32_t own_w = swizzled_offset(lane % 8 + lane / 16 * 8, 2 * step + lane / 8 % 2);
#pragma unroll
    for (int i = 0; i < 4; ++i) x[i] = ptx::ldmatrix(x_rows + own + 16 * i * TiledConfig::kRowBytes);
#pragma unroll
    for (int j = 0; j < kCols / 16; ++j) w[j] = ptx::ldmatrix(w_rows + own_w + 16 * j * TiledConfig::kRowBytes);
  }

  __device__ void multiply(float (&sums)[4][kCols / 2]) const {
#pragma unroll
    for (int j = 0; j < kCols / 8; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int row = j % 2 == 0 ? i : 3 - i;  // Serpentine, so that each MMA reuses an operand of the one before.
        const uint4& both = w[j / 2];
        ptx::mma<T>(sums[row] + 4 * j, x[row], j % 2 == 0 ? both.x : both.z, j % 2 == 0 ? both.y : both.w);
      }
    }
  }
};

/// d += sums times the scales of a k-block, for the warp whose outputs start at `row` and `col`.
template <int kCount>
__device__ __forceinline__ void add_scaled(float (&d)[4][kCount], const float (&sums)[4][kCount], const GemmParams& p,
                                           int row, int col, int k_block) {
  // Unless pinned, the address of each row's scale stays in registers through the mainloop, and others spill.
  const int own_row = ptx::pinned(row + threadIdx.x % kWarpSize / 4);
  const float w_scale = *w_scales(p, col).at(k_block);
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float scale = *x_scales(p, own_row + 8 * i).at(k_block) * w_scale;
#pragma unroll
    for (int j = 0; j < kCount / 2; ++j) {
      const int at = j / 2 * 4 + i % 2 * 2 + j % 2;
      d[i / 2][at] += sums[i / 2][at] * scale;
    }
  }
}

struct TiledParams {
  TileOrder order;
  GemmParams gemm;
};

template <class T, int kWarps, bool kAligned>
__global__ void __launch_bounds__(kWarps* kWarpSize, 1) gemm_tiled(const __grid_constant__ TiledParams params) {
  const GemmParams& p = params.gemm;
  constexpr int kThreads = kWarps * kWarpSize;
  constexpr int kSide = TiledConfig::kSide;
  constexpr int kStages = TiledConfig::kStages;
  constexpr int kStageBytes = TiledConfig::kStageBytes;
  constexpr int kSteps = kTiledRowVectors / 2;
  constexpr int kWarpCols = kSide / (kWarps / 2);
  constexpr bool kLoadsAhead = !kIsE4m3<T>;  // FP8 needs those registers for widening and for its second set of sums.
  extern __shared__ uint4 stages[];

  // Find the tile.
  const TileOrder::Place place = params.order[blockIdx.x];
  const int first_row = place.row * kSide;
  const int first_col = place.col * kSide;
  const int warp_row = threadIdx.x / kWarpSize % 2 * 64;
  const int warp_col = threadIdx.x / kWarpSize / 2 * kWarpCols;

  // A k-block's copies are spread over the steps before the barrier, `part` of kSteps - 1 at a time.
  TileCopies<T, kThreads, kAligned> x(p.x, p.x_stride, first_row, p.m, p.k);
  TileCopies<T, kThreads, kAligned> w(p.w, p.w_stride, first_col, p.n, p.k);
  const auto copy = [&](std::uint32_t stage, int part) {
    constexpr int kCopies = x.kCount + w.kCount;
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      if (i * (kSteps - 1) / kCopies != part) continue;
      i < x.kCount ? x.start(i, stage) : w.start(i - x.kCount, stage + kSide * TiledConfig::kRowBytes);
    }
    if (part < kSteps - 2) return;
    ptx::cp_async_commit();
    x.next_k_block();
    w.next_k_block();
  };
  Fragments<T, kWarpCols> fragments[2];
  const auto load_fragments = [&](std::uint32_t stage, int step) {
    fragments[step % 2].load(stage + warp_row * TiledConfig::kRowBytes,
                             stage + (kSide + warp_col) * TiledConfig::kRowBytes, step);
  };

  // Prologue.
  const std::uint32_t first_stage = ptx::shared_address(stages);
  ptx::wait_and_launch_dependents_if(p.pdl);
#pragma unroll
  for (int i = 0; i < (kStages - 1) * (kSteps - 1); ++i)
    copy(first_stage + i / (kSteps - 1) * kStageBytes, i % (kSteps - 1));
  std::uint32_t reading = first_stage;
  std::uint32_t writing = first_stage + (kStages - 1) * kStageBytes;
  ptx::cp_async_wait<kStages - 2>();
  __syncthreads();
  if (kLoadsAhead) load_fragments(reading, 0);

  // Mainloop. Its one barrier says both that the next k-block has arrived and that this one has been read.
  float d[4][kWarpCols / 2] = {};
  const int k_blocks = static_cast<int>(ceil_div(p.k, int{TiledConfig::kRowBytes / sizeof(T)}));
#pragma unroll 1
  for (int k_block = 0; k_block < k_blocks; ++k_block) {
    // Unaligned rows pass through registers, so their loads start together and are waited for once.
#pragma unroll
    for (int part = 0; !kAligned && part < kSteps - 1; ++part) copy(writing, part);

    float unscaled[4][kWarpCols / 2] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (!kLoadsAhead) load_fragments(reading, step);
      if (step == kSteps - 1) {
        ptx::cp_async_wait<kStages - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == first_stage + (kStages - 1) * kStageBytes ? first_stage : reading + kStageBytes;
      }
      if (kLoadsAhead) load_fragments(reading, (step + 1) % kSteps);
      if (kAligned && step < kSteps - 1) copy(writing, step);
      fragments[step % 2].multiply(kIsE4m3<T> ? unscaled : d);
    }
    if constexpr (kIsE4m3<T>) add_scaled(d, unscaled, p, first_row + warp_row, first_col + warp_col, k_block);
  }
  ptx::cp_async_wait<0>();

  // Epilogue.
  TileScaleAndBias<T, kWarpCols, kIsE4m3<T> ? ScalesLeft::kOfColumns : ScalesLeft::kNone> transform(
      p, /*group=*/0, first_row + warp_row, first_col + warp_col);
  transform.load();
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    transform(d[i]);
#pragma unroll
    for (int col = 0; col < kWarpCols; col += 8)
      store_fragment<T>(p, first_row + warp_row + 16 * i, p.m, first_col + warp_col + col, d[i] + col / 2);
  }
}

}  // namespace kernelmark::detail
