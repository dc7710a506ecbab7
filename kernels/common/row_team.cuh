// The threads that share one row, and merge their summaries of it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "kernels/common/ptx_cluster.cuh"
#include "kernels/common/sizes.h"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// Gives every block of a cluster each warp's summary. The warps push them. So the one cluster-wide barrier, in open(),
/// hides under the loads, and no block has to outlive its own work for a peer to read from it.
template <class Summary>
struct ClusterExchange {
  std::uint64_t all_arrived;

  __device__ void open(unsigned warps_in_cluster) {
    const std::uint32_t barrier = ptx::shared_address(&all_arrived);
    if (threadIdx.x == 0) ptx::init_dsmem_barrier(barrier);
    __syncwarp();
    ptx::cluster_sync_relaxed();
    if (threadIdx.x == 0) ptx::mbarrier_arrive_expect_tx(barrier, warps_in_cluster * sizeof(Summary));
  }

  /// Returns once this block holds every warp's.
  __device__ void share(Summary* slot, Summary value, unsigned blocks) {
    const unsigned peer = threadIdx.x % kWarpSize;
    if (peer < blocks) ptx::st_async(slot, value, &all_arrived, peer);
    ptx::mbarrier_wait_cluster(ptx::shared_address(&all_arrived), 0);
  }
};

/// Part of a warp, part of a block, or a cluster of blocks (Hopper only). The sizes are compile-time so that a row
/// kernel is one straight run of instructions.
template <int kThreads, int kRowsPerBlock, int kCluster>
struct RowTeam {
  static constexpr int kRows = kRowsPerBlock;
  static constexpr int kBlockThreads = kThreads * kRows;
  static constexpr int kSize = kThreads * kCluster;
  static constexpr int kWarps = (kSize + kWarpSize - 1) / kWarpSize;

  static_assert((kSize & (kSize - 1)) == 0, "the merges halve the team at each step");
  static_assert(kBlockThreads % kWarpSize == 0, "shuffles name whole warps");
  static_assert(kCluster == 1 || kRows == 1, "a cluster has one barrier");

  template <class Summary>
  struct Shared {
    alignas(16) Summary of_warps[kRows][kWarps];
    ClusterExchange<Summary> exchange;
  };

  /// May lie past the matrix in the last block, where a block has several.
  static __device__ std::int64_t row() { return std::int64_t{blockIdx.x / kCluster} * kRows + row_in_block(); }

  static __device__ unsigned row_in_block() { return kRows == 1 ? 0 : threadIdx.x / kThreads; }

  static __device__ unsigned lane() { return blockIdx.x % kCluster * kThreads + thread_in_row(); }

  /// Every thread calls this once before total(), best with its loads already in flight.
  template <class Summary>
  static __device__ void open(Shared<Summary>& shared) {
    if constexpr (kCluster > 1) shared.exchange.open(kWarps);
  }

  /// Every thread calls this, and the whole team gets the same bits. A cluster may call it once; a block again and
  /// again, if it alternates between two Shared.
  template <class Summary>
  static __device__ Summary total(Shared<Summary>& shared, Summary value) {
    value = merge_lanes<kSize / kWarps>(value);
    if constexpr (kWarps == 1) {
      return value;
    } else {
      Summary* of_warps = shared.of_warps[row_in_block()];
      const unsigned lane_in_warp = threadIdx.x % kWarpSize;
      if constexpr (kCluster == 1) {
        if (lane_in_warp == 0) of_warps[lane() / kWarpSize] = value;
        __syncthreads();
      } else {
        shared.exchange.share(of_warps + lane() / kWarpSize, value, kCluster);
      }
      // Up to about 16 broadcast loads and adds are quicker than a second round of shuffles. Exponentials are not.
      constexpr int kQuicker = std::is_same_v<Summary, Exponentials> ? 1 : 16 * sizeof(float) / sizeof(Summary);
      constexpr int kPerLane = std::max(std::min(int{kWarps}, int{kQuicker}), kWarps / kWarpSize);
      constexpr int kLanes = kWarps / kPerLane;
      return merge_lanes<kLanes>(merge_tree<kPerLane>(of_warps + lane_in_warp % kLanes * kPerLane));
    }
  }

 private:
  static __device__ unsigned thread_in_row() { return kRows == 1 ? threadIdx.x : threadIdx.x % kThreads; }
};

/// For kernels that loop over their row, and so gain little from compile-time sizes: a block of any whole warps, or a
/// cluster of them along y.
template <class Summary>
struct WideTeam {
  struct Shared {
    Summary of_warps[kMaxCluster * kMaxBlockThreads / kWarpSize];
    ClusterExchange<Summary> exchange;
  };

  static __device__ void open(Shared& shared) {
    if (gridDim.y > 1) shared.exchange.open(warps());
  }

  static __device__ Summary total(Shared& shared, Summary value) {
    value = merge_lanes<kWarpSize>(value);
    Summary* slot = shared.of_warps + (blockIdx.y * blockDim.x + threadIdx.x) / kWarpSize;
    if (gridDim.y > 1) {
      shared.exchange.share(slot, value, gridDim.y);
    } else {
      if (threadIdx.x % kWarpSize == 0) *slot = value;
      __syncthreads();
    }
    value = nothing<Summary>();
    for (unsigned i = threadIdx.x % kWarpSize; i < warps(); i += kWarpSize) value = merge(value, shared.of_warps[i]);
    return merge_lanes<kWarpSize>(value);
  }

 private:
  static __device__ unsigned warps() { return gridDim.y * blockDim.x / kWarpSize; }
};

}  // namespace kernelmark::detail
