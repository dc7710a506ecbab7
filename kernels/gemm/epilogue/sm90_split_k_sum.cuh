// The split-K reduction of a tile across a cluster, through distributed shared memory (DSMEM).
//
// It is a reduce-scatter. Each block owns a share of the tile's fragments, of 8 columns each. The others push their
// fp32 sums straight into its shared memory with st.async, and it adds them in the order of their ranks. So there is no
// workspace and no second launch, and the order of the sum is fixed.
#pragma once

#include "kernels/common/ptx_cluster.cuh"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

/// For the consumer threads, which come first in a block. The blocks that share a tile lie along y.
template <int kM, int kN>
class SplitKSum {
  static constexpr int kThreads = HopperTile{kM, kN}.consumer_warps() * kWarpSize;
  static constexpr int kFragments = kN / 8;

 public:
  /// The fragments that a block owns at most.
  static int share(int split) { return static_cast<int>(ceil_div(kFragments, split)); }
  static int buffer_bytes(int split) { return split == 1 ? 0 : split * share(split) * kThreads * sizeof(float4); }

  /// The buffer is [sender][fragment][thread], so a thread's own sums come back to itself, and need no barrier.
  __device__ SplitKSum(void* buffer, std::uint64_t& barrier, int share)
      : buffer_(static_cast<float4*>(buffer) + threadIdx.x), barrier_(&barrier), share_(share) {}

  /// By one thread, before the cluster synchronises.
  __device__ void init() const { ptx::init_dsmem_barrier(ptx::shared_address(barrier_)); }

  /// By one thread: so many of each block's warps will push.
  __device__ void expect(int warps) const {
    const int bytes = (gridDim.y - 1) * owned() * warps * kWarpSize * sizeof(float4);
    ptx::mbarrier_arrive_expect_tx(ptx::shared_address(barrier_), bytes);
  }

  __device__ void push(const float (&d)[kN / 2], MulticastPair pair) const {
    const int part = blockIdx.y;
    int owner = 0;
    int place = 0;
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      const float4 sums{d[4 * i], d[4 * i + 1], d[4 * i + 2], d[4 * i + 3]};
      float4* slot = buffer_ + (part * share_ + place) * kThreads;
      if (owner == part) {
        *slot = sums;
      } else {
        ptx::st_async(slot, sums, barrier_, owner * pair.size() + pair.side());
      }
      if (++place == share_) {
        place = 0;
        ++owner;
      }
    }
  }

  /// Calls `finish(first column, sums)` for each fragment that this block owns.
  template <class Finish>
  __device__ void reduce(const Finish& finish) const {
    const int split = gridDim.y;
    const int count = owned();
    ptx::mbarrier_wait_cluster(ptx::shared_address(barrier_), 0);
#pragma unroll 2
    for (int i = 0; i < count; ++i) {
      float4 sum{};
#pragma unroll
      for (int sender = 0; sender < kMaxCluster; ++sender) {
        const float4 more = sender < split ? buffer_[(sender * share_ + i) * kThreads] : float4{};
        sum = {sum.x + more.x, sum.y + more.y, sum.z + more.z, sum.w + more.w};
      }
      float sums[] = {sum.x, sum.y, sum.z, sum.w};
      finish(8 * (blockIdx.y * share_ + i), sums);
    }
  }

 private:
  [[nodiscard]] __device__ int owned() const {
    return max(0, min(share_, kFragments - static_cast<int>(blockIdx.y) * share_));
  }

  float4* buffer_;
  std::uint64_t* barrier_;
  int share_;
};

}  // namespace kernelmark::detail
