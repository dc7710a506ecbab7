// The product for a few tokens, where the time is that of reading W once.
//
// The operands are swapped, so that weights fill the 16 rows of each MMA and tokens its 8 columns. An MMA does not care
// which k lies where as long as both operands agree, so each lane's 16-byte load is used as it comes: nothing passes
// through shared memory, and the registers are the ring of loads in flight.
//
// A block owns a few rows of W, and its warps take turns along K. Where N is too small for that to occupy the card,
// there are two ways out. A folded tile lays several stretches of K side by side in the MMA, of which the diagonal is
// kept: a load is then longer runs of fewer rows, and for one token a block needs just two. And on Hopper a cluster of
// blocks can share K.
#pragma once

#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/edges.cuh"

namespace kernelmark::detail {

/// The eight elements at row + offset, with zeros from row + `end` on.
template <bool kAligned, bool kReadOnce>
__device__ __forceinline__ uint4 load_vector(const std::uint16_t* row, int offset, int end) {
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
      for (int bit = 1; bit < kFold; bit *= 2) sum += __shfl_xor_sync(0xffffffffU, sum, 4 * bit + bit / 2);
      if (g % kFold == 0 && 2 * t % kFold == 0) *own = sum;
    }
  }
}

/// values[0] + values[stride] + ..., with all loads in flight at once.
template <int kMaxCount>
__device__ __forceinline__ float strided_sum(const float* values, int stride, int count) {
  float sums[2] = {};
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) sums[i % 2] += i < count ? values[i * stride] : 0.0F;
  return sums[0] + sums[1];
}

/// The grid is tiles of rows x split x tiles of tokens, and a block is lanes x warps.
template <class T, int kIndex, bool kSplit, bool kPdl>
__global__ void __launch_bounds__((DecodeConfig::kMaxWarps * kWarpSize), 1) gemm_decode(const GemmParams p) {
  constexpr DecodeTile kTile = kDecodeTiles[kIndex];
  constexpr int kRowsPerLane = 2 * kTile.row_tiles;
  constexpr int kSums = kTile.sums();
  constexpr int kRows = kTile.rows();
  constexpr int kOutputs = kRows * kTile.tokens();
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
  const unsigned first_token = blockIdx.z * kTile.tokens();

  // Rows and tokens past the end repeat the last one, and are not stored.
  const unsigned own_row = lane / (4 * kTile.fold);
  const unsigned own_k = lane % (4 * kTile.fold) * kGemmVector;
  const std::uint16_t* w[kRowsPerLane];
  const std::uint16_t* x[kTile.token_tiles];
#pragma unroll
  for (int i = 0; i < kRowsPerLane; ++i)
    w[i] = row_of(p.w, min(first_row + i * 8 / kTile.fold + own_row, p.n - 1), p.w_stride);
#pragma unroll
  for (int j = 0; j < kTile.token_tiles; ++j)
    x[j] = row_of(p.x, min(first_token + j * 8 / kTile.fold + own_row, p.m - 1), p.x_stride);

  if constexpr (kSplit) {
    if (thread == 0) ptx::open_inbox(ptx::shared_address(&all_arrived));
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }
  if constexpr (kPdl) {
    ptx::let_next_kernel_start();
    if (!p.constant_weights) ptx::wait_for_preceding_kernel();
  }

  // Multiply. Under a dependent launch, the first chunk of weights is on its way before the preceding kernel ends.
  float d[kTile.row_tiles][kTile.token_tiles][4] = {};
  unsigned chunk = (rank * warps + warp) * kTile.chunk();
#pragma unroll 1
  do {
    const unsigned k = chunk + own_k;
    uint4 weights[kTile.depth][kRowsPerLane];
    uint4 tokens[kTile.depth][kTile.token_tiles];
#pragma unroll
    for (int i = 0; i < kRowsPerLane; ++i) {
#pragma unroll
      for (int step = 0; step < kTile.depth; ++step)
        weights[step][i] = load_vector<kTile.aligned, true>(w[i] + k, step * kTile.step(), p.k - k);
    }
    if constexpr (kPdl) ptx::wait_for_preceding_kernel();
#pragma unroll
    for (int j = 0; j < kTile.token_tiles; ++j) {
#pragma unroll
      for (int step = 0; step < kTile.depth; ++step)
        tokens[step][j] = load_vector<kTile.aligned, false>(x[j] + k, step * kTile.step(), p.k - k);
    }

#pragma unroll
    for (int step = 0; step < kTile.depth; ++step) {
#pragma unroll
      for (int i = 0; i < kTile.row_tiles; ++i) {
        const uint4& upper = weights[step][2 * i];
        const uint4& lower = weights[step][2 * i + 1];
#pragma unroll
        for (int j = 0; j < kTile.token_tiles; ++j) {
          const uint4& b = tokens[step][j];
          ptx::mma<T>(d[i][j], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
          ptx::mma<T>(d[i][j], {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
        }
      }
    }
    chunk += split * warps * kTile.chunk();
  } while (chunk < p.k);

  // Sum over the warps, then over the cluster in its first block.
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
  float* inbox = partial_sums + warps * kSums;
  if constexpr (kSplit) {
    const std::uint32_t barrier = ptx::shared_address(&all_arrived);
    if (rank == 0 && thread == 0) ptx::mbarrier_arrive_and_expect(barrier, split * kOutputs * sizeof(float));
    for_each_output(
        [&](int, int, int at) { ptx::store_to_peer(inbox + rank * kSums + at, block_sum(at), &all_arrived, 0); });
    if (rank != 0) return;
    ptx::mbarrier_wait(barrier, 0);
  }
  for_each_output([&](unsigned token, unsigned row, unsigned at) {
    const float sum = kSplit ? strided_sum<kMaxCluster>(inbox + at, kSums, split) : block_sum(at);
    if (token < p.m && row < p.n) row_of(static_cast<T*>(p.y), token, p.y_stride)[row] = static_cast<T>(sum);
  });
}

}  // namespace kernelmark::detail
