// Weight-streaming persistent GEMM for up to 16 tokens and a few thousand rows of W. With so many tokens, the decode
// kernel's registers hold too few loads in flight, and each of its blocks reads x anew.
//
// Grid: a block for each SM. Tiles of 16 rows are dealt out round-robin, so that the card reads W as one moving window.
// Warps: all alike, lanes x warps. They take the chunks of K round-robin.
// Shared memory: all of x, a two-stage cp.async pipeline for each warp, and each warp's partial sums.
//
// A warp's pipeline runs on into the next tile while the block adds up this one. A deeper one, or one for the whole
// block, is slower: x and the scales then queue behind more weights.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/scale_and_bias.cuh"
#include "kernels/gemm/epilogue/strided_sum.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

/// A chunk of 16 rows of x or w. Its vectors are permuted so that the eight rows of one ldmatrix meet different banks.
struct StreamChunk {
  static constexpr int kRows = StreamConfig::kSide;
  static constexpr int kVectors = StreamConfig::kChunkBytes / kVectorBytes;

  uint4 rows[kRows][kVectors];

  /// By a warp. What lies outside the matrix is zeros.
  template <class T>
  __device__ void fetch(const void* matrix, std::uint32_t stride, int first_row, int row_count, int chunk, int k) {
    const int vector = threadIdx.x % kVectors;
    const int own_row = threadIdx.x / kVectors;
    const int col = (chunk * kVectors + vector) * int{kVectorBytes / sizeof(T)};
    const int rows_left = col < k ? row_count - first_row - own_row : 0;
    const T* corner = row_of(static_cast<const T*>(matrix), first_row + own_row, stride) + col;
#pragma unroll
    for (int i = 0; i < kRows; i += kWarpSize / kVectors)
      ptx::cp_async(address(own_row + i, vector), row_of(corner, i, stride), i < rows_left);
  }

  /// 32 bytes of each row.
  [[nodiscard]] __device__ uint4 fragment(int step) const {
    return ptx::ldmatrix(address(threadIdx.x % kRows, 2 * step + threadIdx.x / kRows));
  }

  [[nodiscard]] __device__ std::uint32_t address(int row, int vector) const {
    return ptx::shared_address(&rows[row][vector ^ (row % 8)]);
  }
};

/// A chunk of w, and under block scaling its scales.
struct StreamStage {
  static constexpr int kBlocks = StreamConfig::kChunkBytes / kScaleBlock;

  StreamChunk w;
  float of_tokens[kBlocks][StreamChunk::kRows];
  float of_rows[kBlocks][StreamChunk::kRows];

  __device__ void fetch_scales(const GemmParams& p, int first_row, int chunk) {
    static_assert(kBlocks * StreamChunk::kRows == kWarpSize, "a lane copies one of each");
    const int row = threadIdx.x % StreamChunk::kRows;
    const int half = threadIdx.x / StreamChunk::kRows;
    const unsigned k_block = min(chunk * kBlocks + half, (p.k - 1) / int{kScaleBlock});
    ptx::cp_async_word(ptx::shared_address(&of_tokens[half][row]), x_scales(p, row).at(k_block));
    ptx::cp_async_word(ptx::shared_address(&of_rows[half][row]), w_scales(p, first_row).at(k_block));
  }

  /// d += w x^T
  template <class T, bool kBlockScales>
  __device__ void multiply(float (&d)[8], const StreamChunk& x) const {
    constexpr int kSteps = StreamChunk::kVectors / 2 / kBlocks;
    // Before sm_89, e4m3 is widened by bit operations, whose registers would spill with two k-blocks unrolled.
#if __CUDA_ARCH__ < 890
#pragma unroll(kIsE4m3 <T> ? 1 : kBlocks)
#else
#pragma unroll
#endif
    for (int k_block = 0; k_block < kBlocks; ++k_block) {
      float sums[8] = {};
#pragma unroll
      for (int step = k_block * kSteps; step < (k_block + 1) * kSteps; ++step) {
        const uint4 a = w.fragment(step);
        const uint4 b = x.fragment(step);
        ptx::mma<T>(sums, a, b.x, b.z);
        ptx::mma<T>(sums + 4, a, b.y, b.w);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i)
        d[i] += sums[i] * (kBlockScales ? of_tokens[k_block][token_of_sum(i)] * of_rows[k_block][row_of_sum(i)] : 1.0F);
    }
  }

  static __device__ int token_of_sum(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }
  static __device__ int row_of_sum(int i) { return i / 2 % 2 * 8 + threadIdx.x / 4; }
};
static_assert(sizeof(StreamStage) == StreamConfig::kStageBytes);

/// The scales of a lane's sums in one tile, where they are the same all along K. Copying those with every chunk would
/// have the whole card read one address again and again.
class TileScales {
 public:
  __device__ void load(const GemmParams& p) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      of_tokens_[i] = ptx::load_now(x_scales(p, StreamStage::token_of_sum(i / 2 * 4 + i % 2)).at(0));
    of_w_ = ptx::load_now(w_scales(p, 0).at(0));
  }

  [[nodiscard]] __device__ float of_sum(int i) const { return of_tokens_[i / 4 * 2 + i % 2] * of_w_; }

 private:
  float of_tokens_[4];
  float of_w_;
};

/// A block has no more warps than K has chunks.
template <class T, bool kBlockScales>
__global__ void __launch_bounds__((StreamConfig::kMaxWarps * kWarpSize), 1)
    gemm_stream(const __grid_constant__ GemmParams p) {
  constexpr int kSide = StreamConfig::kSide;
  constexpr int kStages = StreamConfig::kStages;
  constexpr bool kTileScales = kIsE4m3<T> && !kBlockScales;
  using Sums = float[kSide][StreamConfig::kPitch];  // [token][row]
  const int warp = threadIdx.y;
  const int warps = blockDim.y;
  const int chunks = (p.k - 1) / int{StreamConfig::kChunkBytes / sizeof(T)} + 1;
  extern __shared__ __align__(128) char bytes[];
  auto* const x = reinterpret_cast<StreamChunk*>(bytes);
  auto* const all_stages = reinterpret_cast<StreamStage*>(x + chunks);
  auto* const sums = reinterpret_cast<Sums*>(all_stages + warps * kStages);
  StreamStage* const stages = all_stages + warp * kStages;

  int next_row = blockIdx.x * kSide;
  int next_chunk = warp;
  const auto advance = [&] {
    next_chunk += warps;
    if (next_chunk >= chunks) {
      next_chunk = warp;
      next_row += gridDim.x * kSide;
    }
  };

  // Under a dependent launch, constant weights fill the pipelines before the wait, and the first tile's rest the L2.
  const bool weights_first = p.pdl && p.constant_weights;
  if (p.pdl) ptx::launch_dependents();
  if (weights_first) {
#pragma unroll 1
    for (int stage = 0; stage < kStages && next_row < p.n; ++stage, advance())
      stages[stage].w.fetch<T>(p.w, p.w_stride, next_row, p.n, next_chunk, p.k);
    next_row = blockIdx.x * kSide;
    next_chunk = warp;
    const int fetched = kStages * warps * int{StreamConfig::kChunkBytes / sizeof(T)};
    for (int row = warp; fetched < p.k && threadIdx.x == 0 && row < min(kSide, p.n - next_row); row += warps)
      ptx::bulk_prefetch_to_l2(row_of(static_cast<const T*>(p.w), next_row + row, p.w_stride) + fetched,
                               (p.k - fetched) * sizeof(T));
  }
  if (p.pdl) ptx::griddepcontrol_wait();

  // A chunk of x comes with the first weights that need it, and only this warp will read it.
  const auto fetch = [&](StreamStage& stage, bool has_weights = false) {
    if (next_row < p.n) {
      if (!has_weights) stage.w.fetch<T>(p.w, p.w_stride, next_row, p.n, next_chunk, p.k);
      if constexpr (kBlockScales) stage.fetch_scales(p, next_row, next_chunk);
      if (next_row == blockIdx.x * kSide) x[next_chunk].fetch<T>(p.x, p.x_stride, 0, p.m, next_chunk, p.k);
      advance();
    }
    ptx::cp_async_commit();
  };
#pragma unroll 1
  for (int stage = 0; stage < kStages; ++stage) fetch(stages[stage], weights_first);

  int stage = 0;
  for (int first_row = blockIdx.x * kSide; first_row < p.n; first_row += gridDim.x * kSide) {
    // Mainloop.
    TileScales scales;
    if constexpr (kTileScales) scales.load(p);
    const ScaleAndBias<T> transform(p, first_row + threadIdx.x % kSide);
    float d[8] = {};
#pragma unroll 1
    for (int chunk = warp; chunk < chunks; chunk += warps) {
      ptx::cp_async_wait<kStages - 1>();
      __syncwarp();
      stages[stage].multiply<T, kBlockScales>(d, x[chunk]);
      __syncwarp();
      fetch(stages[stage]);
      stage = stage + 1 < kStages ? stage + 1 : 0;
    }

    // Epilogue: sum over the warps.
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 8; ++i)
      sums[warp][StreamStage::token_of_sum(i)][StreamStage::row_of_sum(i)] =
          kTileScales ? d[i] * scales.of_sum(i) : d[i];
    __syncthreads();
    for (int i = warp * kWarpSize + threadIdx.x; i < p.m * kSide; i += warps * kWarpSize) {
      const float sum =
          strided_sum<StreamConfig::kMaxWarps>(&sums[0][i / kSide][i % kSide], sizeof(Sums) / sizeof(float), warps);
      if (first_row + i % kSide < p.n) store_one<T>(p, i / kSide, first_row + i % kSide, transform(sum));
    }
  }
}

}  // namespace kernelmark::detail
