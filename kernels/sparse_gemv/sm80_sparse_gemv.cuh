// An activation-sparse GEMV whose work is proportional to the rows that survive.
//
// A kernel that masks its loads still walks all of K, and at high sparsity has too few loads in flight: its time levels
// off. Here every block first compacts the survivors into a list, which is cheap because x is small, and from then on
// issues only loads that count. Blocks own columns, so all get the same work wherever the survivors lie, and no sum
// needs an atomic. Where that would leave each too short a piece of a row, a cluster shares the list in equal parts.
//
// Two things keep DRAM busy at the ends. While the block compacts, a scout asks the L2 for the first surviving rows.
// And weights pass through a ring in shared memory, which each thread tops up as it goes: with batches of loads into
// registers, warps drift a batch apart and finish one by one.
#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/common/summary.cuh"
#include "kernels/sparse_gemv/config.h"
#include "kernels/sparse_gemv/survivors.cuh"

namespace kernelmark::detail {

/// Widths and strides count accesses: vectors or single elements, as the kernel reads w.
struct SparseGemvParams {
  const std::uint16_t* x;
  unsigned k;
  std::uint32_t threshold;  ///< The bits of the largest element that is dropped.
  const void* w;
  void* y;
  unsigned w_stride;
  unsigned width;
  unsigned split_log2;
  unsigned scouted_rows;  ///< By all blocks together.
  bool pdl;
};

/// One warp of each block looks at 32 elements of x, and prefetches whole rows for the first that survive.
__device__ __forceinline__ void scout(const SparseGemvParams& p) {
  const unsigned lane = threadIdx.x % kWarpSize;
  const unsigned block = blockIdx.x * gridDim.y + blockIdx.y;
  const unsigned blocks = gridDim.x * gridDim.y;
  const unsigned row = lane * blocks + block;
  const bool survives = row < p.k && (p.x[row] & 0x7fff) > p.threshold;
  const unsigned earlier = __popc(__ballot_sync(kWholeWarp, survives) & ((1U << lane) - 1));
  if (survives && earlier * blocks + block < p.scouted_rows)
    ptx::bulk_prefetch_to_l2(static_cast<const uint4*>(p.w) + std::uint64_t{row} * p.w_stride, p.width * kVectorBytes);
}

/// One thread's part of the ring: two stages, each of which holds its column of a group of listed rows. No other thread
/// touches it, so it needs no barrier.
template <class Access>
class WeightRing {
  using Bits = typename Access::Bits;
  static constexpr int kStages = 2;

 public:
  static constexpr int kGroup = Access::kSize == 1 ? 16 : 4;
  static constexpr int kBytes = kStages * kGroup * kSparseThreads * sizeof(Bits);

  __device__ WeightRing(void* memory, const Bits* column, unsigned w_stride, const Survivor* list, unsigned count)
      : slots_(static_cast<Bits*>(memory) + threadIdx.x),
        column_(column),
        w_stride_(w_stride),
        list_(list),
        count_(count) {}

  /// Adds the groups that start at `first`, `first + step` and so on.
  __device__ void accumulate(unsigned first, unsigned step, Floats<Access::kSize>& sums) const {
#pragma unroll
    for (int stage = 0; stage < kStages; ++stage) request(first + stage * step, stage);
#pragma unroll 1
    for (unsigned stage = 0; first < count_; first += step, stage = (stage + 1) % kStages) {
      const Group group = group_at(first);
      ptx::wait_for_copies<kStages - 1>();
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const float x = group.members[i].template value<typename Access::Element>();
        const auto weights = Access::unpack(Bits(*slot(stage, i)));
#pragma unroll
        for (int j = 0; j < Access::kSize; ++j) sums[j] += x * weights[j];
      }
      request(first + kStages * step, stage);
    }
  }

 private:
  struct alignas(kVectorBytes) Group {
    Survivor members[kGroup];
  };

  __device__ Bits* slot(unsigned stage, int i) const { return slots_ + (stage * kGroup + i) * kSparseThreads; }

  /// Past the list's end, both x and the weights are zeros.
  __device__ Group group_at(unsigned first) const {
    Group group = *reinterpret_cast<const Group*>(list_ + first);
#pragma unroll
    for (int i = 1; i < kGroup; ++i) group.members[i].bits = first + i < count_ ? group.members[i].bits : 0;
    return group;
  }

  __device__ void request(unsigned first, unsigned stage) const {
    if (first < count_) {
      const Group group = group_at(first);
      const auto source = [&](int i) { return column_ + std::uint64_t{group.members[i].index()} * w_stride_; };
      if constexpr (sizeof(Bits) == kVectorBytes) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i)
          ptx::copy_async(ptx::shared_address(slot(stage, i)), source(i), first + i < count_);
      } else {
        Bits elements[kGroup]{};
#pragma unroll
        for (int i = 0; i < kGroup; ++i) ptx::load_if(first + i < count_, elements[i], source(i));
#pragma unroll
        for (int i = 0; i < kGroup; ++i) *slot(stage, i) = elements[i];
      }
    }
    ptx::commit_copies();
  }

  Bits* slots_;
  const Bits* column_;
  unsigned w_stride_;
  const Survivor* list_;
  unsigned count_;
};

/// Blocks along y are a cluster.
template <class Access, int kLanes, int kXVectors>
__global__ void __launch_bounds__(kSparseThreads + kWarpSize, Access::kSize == 1 ? 1 : 2)
    sparse_gemv_compacted(const SparseGemvParams p) {
  using T = typename Access::Element;
  using Values = Floats<Access::kSize>;
  using List = Survivors<kSparseThreads, kXVectors>;
  using Ring = WeightRing<Access>;
  constexpr int kOutputs = kLanes * Access::kSize;
  constexpr int kWarps = kSparseThreads / kWarpSize;
  static_assert(kLanes <= kWarpSize && kOutputs <= kSparseThreads,
                "a warp spans the tile, a thread finishes an output");
  static_assert(Ring::kBytes == SparseTile{kLanes, kXVectors, Access::kSize > 1}.ring_bytes());
  __shared__ Values of_warps[kWarps][kLanes];
  __shared__ float inbox[kMaxCluster][kOutputs];
  __shared__ std::uint64_t all_arrived;
  extern __shared__ __align__(128) unsigned char ring_and_list[];

  const unsigned split = 1U << p.split_log2;
  const std::uint32_t barrier = ptx::shared_address(&all_arrived);
  if (split > 1) {
    if (threadIdx.x == 0) ptx::open_inbox(barrier);
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }
  ptx::take_turn_if(p.pdl);
  if (threadIdx.x >= kSparseThreads) return scout(p);

  // Compact a span of x, and add up its rows. One span covers most models.
  const unsigned lane = threadIdx.x % kLanes;
  const unsigned column = blockIdx.x * kLanes + lane;
  Values sums{};
#pragma unroll 1
  for (unsigned start = 0; start < p.k; start += List::kSpan) {
    const auto [list, count] = List::compact(p.x + start, p.k - start, p.threshold, blockIdx.y, p.split_log2,
                                             reinterpret_cast<Survivor*>(ring_and_list + Ring::kBytes));
    const auto* w = static_cast<const typename Access::Bits*>(p.w) + std::uint64_t{start} * p.w_stride + column;
    const Ring ring(ring_and_list, w, p.w_stride, list, column < p.width ? count : 0);
    ring.accumulate(threadIdx.x / kLanes * Ring::kGroup, kSparseThreads / kLanes * Ring::kGroup, sums);
  }

  // Sum over each warp, then the block, then the cluster in its first block.
#pragma unroll
  for (int step = kLanes; step < kWarpSize; step *= 2) {
#pragma unroll
    for (float& sum : sums.values) sum += __shfl_xor_sync(kWholeWarp, sum, step);
  }
  if (threadIdx.x % kWarpSize < kLanes) of_warps[threadIdx.x / kWarpSize][lane] = sums;
  if (split > 1) ptx::cluster_wait();
  ptx::sync_threads<kSparseThreads>();

  const unsigned output = threadIdx.x;
  if (output >= kOutputs) return;
  float terms[kWarps];
#pragma unroll
  for (int i = 0; i < kWarps; ++i) terms[i] = of_warps[i][output / Access::kSize][output % Access::kSize];
  float sum = merge_tree<kWarps>(terms);
  if (split > 1) {
    if (blockIdx.y != 0) return ptx::store_to_peer(&inbox[blockIdx.y][output], sum, &all_arrived, 0);
    if (output == 0) ptx::mbarrier_arrive_and_expect(barrier, (split - 1) * sizeof(inbox[0]));
    ptx::mbarrier_wait(barrier, 0);
#pragma unroll
    for (unsigned rank = 1; rank < kMaxCluster; ++rank) sum += rank < split ? inbox[rank][output] : 0.0F;
  }
  const unsigned n = blockIdx.x * kOutputs + output;
  if (n < p.width * Access::kSize) static_cast<T*>(p.y)[n] = static_cast<T>(sum);
}

}  // namespace kernelmark::detail
