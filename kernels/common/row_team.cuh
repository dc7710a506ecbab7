#pragma once

#include <cstdint>

#include "kernels/common/ptx.cuh"
#include "kernels/common/row_layout.h"

namespace kernelmark::detail {

/// The sum over each aligned group of `kWidth` lanes.
template <int kWidth>
__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int distance = kWidth / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffffU, value, distance);
  return value;
}

/// Adds neighbours first, so that the depth is logarithmic.
template <int kCount>
__device__ __forceinline__ float tree_sum(const float* values) {
  if constexpr (kCount == 1) {
    return values[0];
  } else {
    return tree_sum<kCount / 2>(values) + tree_sum<kCount / 2>(values + kCount / 2);
  }
}

/// The threads that share one row: part of a warp, part of a block, or a cluster of blocks (Hopper only). The sizes are
/// compile-time so that a row kernel is one straight run of instructions.
template <int kThreads, int kRowsPerBlock, int kCluster>
struct RowTeam {
  static constexpr int kRows = kRowsPerBlock;
  static constexpr int kBlockThreads = kThreads * kRows;
  static constexpr int kSize = kThreads * kCluster;
  static constexpr int kWarps = (kSize + kWarpSize - 1) / kWarpSize;

  static_assert((kSize & (kSize - 1)) == 0, "the sums halve the team at each step");
  static_assert(kBlockThreads % kWarpSize == 0, "shuffles name whole warps");
  static_assert(kCluster == 1 || kRows == 1, "a cluster has one barrier");

  struct Shared {
    alignas(16) float warp_sums[kRows][kWarps];
    std::uint64_t all_arrived;
  };

  /// May lie past the matrix in the last block, where a block has several.
  static __device__ std::int64_t row() { return std::int64_t{blockIdx.x / kCluster} * kRows + row_in_block(); }

  static __device__ unsigned lane() { return blockIdx.x % kCluster * kThreads + thread_in_row(); }

  /// Every thread calls this once before sum(), best with its loads already in flight.
  static __device__ void open(Shared& shared) {
    if constexpr (kCluster > 1) {
      const std::uint32_t barrier = ptx::shared_address(&shared.all_arrived);
      if (threadIdx.x == 0) ptx::open_inbox(barrier);
      __syncwarp();
      ptx::cluster_sync_relaxed();
      if (threadIdx.x == 0) ptx::mbarrier_arrive_and_expect(barrier, kWarps * sizeof(float));
    }
  }

  /// Every thread calls this once, and the whole team gets the same bits.
  static __device__ float sum(Shared& shared, float value) {
    value = warp_sum<kSize / kWarps>(value);
    if constexpr (kWarps == 1) {
      return value;
    } else {
      float* warp_sums = shared.warp_sums[row_in_block()];
      const unsigned lane_in_warp = threadIdx.x % kWarpSize;
      if constexpr (kCluster == 1) {
        if (lane_in_warp == 0) warp_sums[lane() / kWarpSize] = value;
        __syncthreads();
      } else {
        // Each warp pushes its sum to every block. So the one cluster-wide barrier, in open(), hides under the loads,
        // and no block has to outlive its own work for a peer to read from it.
        if (lane_in_warp < kCluster) {
          ptx::store_to_peer(warp_sums + lane() / kWarpSize, value, &shared.all_arrived, lane_in_warp);
        }
        ptx::mbarrier_wait(ptx::shared_address(&shared.all_arrived), 0);
      }
      // A few broadcast loads are quicker than a second round of shuffles, up to about this many.
      constexpr int kPerLane = kWarps < 16 ? kWarps : 16;
      constexpr int kLanes = kWarps / kPerLane;
      return warp_sum<kLanes>(tree_sum<kPerLane>(warp_sums + lane_in_warp % kLanes * kPerLane));
    }
  }

 private:
  static __device__ unsigned row_in_block() { return kRows == 1 ? 0 : threadIdx.x / kThreads; }
  static __device__ unsigned thread_in_row() { return kRows == 1 ? threadIdx.x : threadIdx.x % kThreads; }
};

}  // namespace kernelmark::detail
