// Skinny GEMM for a few tokens (a GEMV at one), where the time is that of reading W once.
//
// Grid: tiles of W's rows x split-K x tiles of tokens. On Hopper, the blocks of a split are a cluster.
// Warps: all alike, lanes x warps. They take the chunks of K round-robin.
// Shared memory: only the partial sums of each warp, and of each block of the cluster.
//
// The operands are swapped, so that weights fill the 16 rows of each MMA and tokens its 8 columns. An MMA does not care
// which k lies where as long as both operands agree, so each lane's 16-byte load is used as it comes, from registers.
//
// Where N is too small to occupy the card, a folded tile lays several K ranges side by side in the MMA, and keeps the
// diagonal of the result. A load is then longer runs of fewer rows, and for one token a block needs just two.
//
// With e4m3 operands, the sums that a lane keeps of one step all lie within one block of scales, whatever the fold.
#pragma once

#include "kernels/common/ptx_cluster.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/scale_and_bias.cuh"
#include "kernels/gemm/epilogue/strided_sum.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

/// The vector at row + offset, with zeros from row + `end` on.
template <bool kAligned, bool kReadOnce, class T>
__device__ __forceinline__ uint4 load_vector(const T* row, int offset, int end) {
  uint4 bits{};
  if constexpr (!kAligned) {
    bits = gather_vector(row + offset, end - offset);
  } else if constexpr (kReadOnce) {
    ptx::load_once_if(offset < end, bits, reinterpret_cast<const uint4*>(row + offset));
  } else {
    ptx::load_if(offset < end, bits, reinterpret_cast<const uint4*>(row + offset));
  }
  return bits;
}

/// Sums the diagonal of a folded MMA's result, and stores a lane's share of it at sums[token * kPitch + row].
template <int kFold, int kPitch>
__device__ __forceinline__ void store_unfolded(float* sums, const float (&d)[4], unsigned lane) {
  const unsigned g = lane / 4;
  const unsigned t = lane % 4;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float* own = sums + 2 * t / kFold * kPitch + (8 * half + g) / kFold;
    if constexpr (kFold == 1) {
      own[0] = d[2 * half];
      own[kPitch] = d[2 * half + 1];
    } else {
      // Each exchange flips one bit of the row and the same bit of the column.
      float sum = g % 2 == 0 ? d[2 * half] : d[2 * half + 1];
#pragma unroll
      for (int bit = 1; bit < kFold; bit *= 2) sum += __shfl_xor_sync(kWholeWarp, sum, 4 * bit + bit / 2);
      if (g % kFold == 0 && 2 * t % kFold == 0) *own = sum;
    }
  }
}

/// Of two neighbouring sums in a folded MMA, at most one is on the diagonal, and then one register serves both.
template <int kFold>
__device__ __forceinline__ void add_scaled(float (&d)[4], const float (&more)[4], const float (&scales)[2],
                                           unsigned lane) {
#pragma unroll
  for (int at = 0; at < 4; at += 2) {
    d[at] += (kFold == 1 || lane / 4 % 2 == 0 ? more[at] : more[at + 1]) * scales[0];
    d[at + 1] = kFold == 1 ? d[at + 1] + more[at + 1] * scales[1] : d[at];
  }
}

/// A plain launch has no PDL and no transform: even asking for those at run time costs the shortest launches 4%.
template <class T, int kIndex, bool kSplit, bool kPlain>
__global__ void __launch_bounds__((DecodeConfig::kMaxWarps * kWarpSize), 1) gemm_decode(const GemmParams p) {
  constexpr DecodeTile kTile = kDecodeTiles[kIndex];
  constexpr int kStep = kTile.step_bytes() / sizeof(T);
  constexpr int kRowsPerLane = 2 * kTile.row_tiles;
  constexpr int kTokens = kTile.tokens();
  constexpr unsigned kBlockCols = kScaleBlock;
  constexpr int kChunkBlocks = ceil_div(kTile.chunk_bytes(), kBlockCols);
  static_assert(kTokens * kChunkBlocks <= kWarpSize, "a lane loads one of a chunk's scales");
  constexpr int kSums = kTile.sums();
  constexpr int kRows = kTile.rows();
  constexpr int kOutputs = kRows * kTokens;
  constexpr int kPitch = kTile.pitch();
  extern __shared__ float partial_sums[];  // [warps + split][tokens][pitch]
  __shared__ std::uint64_t all_arrived;

  const unsigned lane = threadIdx.x;
  const unsigned warp = threadIdx.y;
  const unsigned warps = blockDim.y;
  const unsigned thread = warp * kWarpSize + lane;
  const unsigned split = kSplit ? gridDim.y : 1;
  const unsigned rank = kSplit ? blockIdx.y : 0;
  const unsigned first_row = blockIdx.x * kRows;
  const unsigned first_token = blockIdx.z * kTokens;

  // Rows and tokens past the end repeat the last one, and are not stored.
  const unsigned own_row = lane / (4 * kTile.fold);
  const unsigned own_k = lane % (4 * kTile.fold) * (kVectorBytes / sizeof(T));
  const T* w[kRowsPerLane];
  const T* x[kTile.token_tiles];
#pragma unroll
  for (int i = 0; i < kRowsPerLane; ++i)
    w[i] = row_of(static_cast<const T*>(p.w), min(first_row + i * 8 / kTile.fold + own_row, p.n - 1), p.w_stride);
#pragma unroll
  for (int j = 0; j < kTile.token_tiles; ++j)
    x[j] = row_of(static_cast<const T*>(p.x), min(first_token + j * 8 / kTile.fold + own_row, p.m - 1), p.x_stride);

  if constexpr (kSplit) {
    if (thread == 0) ptx::init_dsmem_barrier(ptx::shared_address(&all_arrived));
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }
  if constexpr (!kPlain) {
    if (p.pdl) ptx::launch_dependents();
    if (thread < kRows) ScaleAndBias<T>::prefetch(p, first_row + thread);
    if (!p.constant_weights) ptx::griddepcontrol_wait();
  }

  // Mainloop. Under a dependent launch, the first chunk of weights is on its way before the preceding kernel ends.
  float d[kTile.row_tiles][kTile.token_tiles][4] = {};
  unsigned chunk = (rank * warps + warp) * kTile.depth * kStep;
#pragma unroll 1
  do {
    const unsigned k = chunk + own_k;
    uint4 weights[kTile.depth][kRowsPerLane];
    uint4 tokens[kTile.depth][kTile.token_tiles];
#pragma unroll
    for (int i = 0; i < kRowsPerLane; ++i) {
#pragma unroll
      for (int step = 0; step < kTile.depth; ++step)
        weights[step][i] = load_vector<kTile.aligned, true>(w[i] + k, step * kStep, p.k - k);
    }
    if constexpr (!kPlain) ptx::griddepcontrol_wait();
#pragma unroll
    for (int j = 0; j < kTile.token_tiles; ++j) {
#pragma unroll
      for (int step = 0; step < kTile.depth; ++step)
        tokens[step][j] = load_vector<kTile.aligned, false>(x[j] + k, step * kStep, p.k - k);
    }
    float scale = 1;
    if constexpr (kIsE4m3<T>) {
      const unsigned k_block = min(chunk / kBlockCols + lane / kTokens % kChunkBlocks, (p.k - 1) / kBlockCols);
      scale = ptx::load_now(x_scales(p, first_token + lane % kTokens).at(k_block)) *
              ptx::load_now(w_scales(p, first_row).at(k_block));
    }

#pragma unroll
    for (int step = 0; step < kTile.depth; ++step) {
      float scales[kTile.token_tiles][2];
#pragma unroll
      for (int j = 0; kIsE4m3<T> && j < kTile.token_tiles; ++j) {
        const unsigned holder = (step * kStep + own_k) / kBlockCols * kTokens + (8 * j + lane % 4 * 2) / kTile.fold;
        scales[j][0] = __shfl_sync(kWholeWarp, scale, holder);
        scales[j][1] = kTile.fold > 1 ? scales[j][0] : __shfl_sync(kWholeWarp, scale, holder + 1);
      }
#pragma unroll
      for (int i = 0; i < kTile.row_tiles; ++i) {
        const uint4& upper = weights[step][2 * i];
        const uint4& lower = weights[step][2 * i + 1];
#pragma unroll
        for (int j = 0; j < kTile.token_tiles; ++j) {
          const uint4& b = tokens[step][j];
          float unscaled[4] = {};
          float* sums = kIsE4m3<T> ? unscaled : d[i][j];
          ptx::mma<T>(sums, {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
          ptx::mma<T>(sums, {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
          if constexpr (kIsE4m3<T>) add_scaled<kTile.fold>(d[i][j], unscaled, scales[j], lane);
        }
      }
    }
    chunk += split * warps * kTile.depth * kStep;
  } while (chunk < p.k);

  // Epilogue: sum over the warps, then over the cluster in its first block. A thread's outputs are all in one column.
  static_assert(kWarpSize % kRows == 0);
  const std::conditional_t<kPlain, NoTransform, ScaleAndBias<T>> transform(p, first_row + lane % kRows);
#pragma unroll
  for (int i = 0; i < kTile.row_tiles; ++i) {
#pragma unroll
    for (int j = 0; j < kTile.token_tiles; ++j) {
      float* corner = partial_sums + warp * kSums + j * 8 / kTile.fold * kPitch + i * 16 / kTile.fold;
      store_unfolded<kTile.fold, kPitch>(corner, d[i][j], lane);
    }
  }
  if constexpr (kSplit) ptx::cluster_wait();
  __syncthreads();

  const auto for_each_output = [&](const auto& visit) {
    for (unsigned i = thread; i < kOutputs; i += warps * kWarpSize) {
      const unsigned token = i / kRows;
      const unsigned row = i % kRows;
      visit(first_token + token, first_row + row, token * kPitch + row);
    }
  };
  const auto block_sum = [&](int at) { return strided_sum<DecodeConfig::kMaxWarps>(partial_sums + at, kSums, warps); };
  float* received = partial_sums + warps * kSums;
  if constexpr (kSplit) {
    const std::uint32_t barrier = ptx::shared_address(&all_arrived);
    if (rank == 0 && thread == 0) ptx::mbarrier_arrive_expect_tx(barrier, split * kOutputs * sizeof(float));
    for_each_output(
        [&](int, int, int at) { ptx::st_async(received + rank * kSums + at, block_sum(at), &all_arrived, 0); });
    if (rank != 0) return;
    ptx::mbarrier_wait_cluster(barrier, 0);
  }
  for_each_output([&](unsigned token, unsigned row, unsigned at) {
    const float sum = kSplit ? strided_sum<kMaxCluster>(received + at, kSums, split) : block_sum(at);
    if (token < p.m && row < p.n) store_one<T>(p, token, row, transform(sum));
  });
}

}  // namespace kernelmark::detail
