// An activation-sparse GEMV whose work is proportional to the rows that survive.
//
// Grid: tiles of columns x split-K. The blocks of a split are a cluster, and sum through DSMEM.
// Warps: all but the last compact x and multiply. The last is a scout, which only prefetches.
// Shared memory: the pipeline's stages, the list of survivors, and the partial sums.
//
// A kernel that masks its loads still walks all of K, and at high sparsity has too few loads in flight: its time levels
// off. Here every block first compacts the survivors into a list, which is cheap because x is small, and from then on
// issues only loads that count. Blocks own columns, so all get the same work wherever the survivors lie, and no sum
// needs an atomic. Where that would leave each too short a piece of a row, a cluster shares the list in equal parts.
//
// Two things keep DRAM busy at the ends. While the block compacts, a scout asks the L2 for the first surviving rows.
// And weights pass through a cp.async pipeline in shared memory, which each thread tops up as it goes: with batches of
// loads into registers, warps drift a batch apart and finish one by one.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx_cluster.cuh"
#include "kernels/common/summary.cuh"
#include "kernels/sparse_gemv/config.h"
#include "kernels/sparse_gemv/survivors.cuh"
#include "kernels/sparse_gemv/weight_pipeline.cuh"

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
  unsigned stages;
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

/// Sums over the threads of a warp that have the same columns, which lie `kLanes` apart. At each step a thread gives
/// half of its columns away, so that it ends with few, after few shuffles.
template <int kLanes, int kStep = kWarpSize / 2, int kCount>
__device__ __forceinline__ auto fold(const Floats<kCount>& sums) {
  if constexpr (kStep < kLanes) {
    return sums;
  } else {
    constexpr int kHalf = kCount / 2;
    const bool upper = (threadIdx.x & kStep) != 0;
    Floats<kHalf> kept;
#pragma unroll
    for (int i = 0; i < kHalf; ++i)
      kept[i] =
          (upper ? sums[kHalf + i] : sums[i]) + __shfl_xor_sync(kWholeWarp, upper ? sums[i] : sums[kHalf + i], kStep);
    return fold<kLanes, kStep / 2>(kept);
  }
}

template <class Access, int kLanes, int kXVectors, bool kMaySplit>
__global__ void __launch_bounds__(kSparseThreads + kWarpSize, kXVectors == 1 ? 2 : 1)
    sparse_gemv_compacted(const SparseGemvParams p) {
  using T = typename Access::Element;
  using List = Survivors<kSparseThreads, kXVectors>;
  using Weights = WeightPipeline<Access>;
  constexpr int kOutputs = kLanes * Access::kSize;
  constexpr int kPerPart = std::max(kLanes, int{kWarpSize});  // Threads that shuffles can leave with one row of sums.
  constexpr int kParts = kSparseThreads / kPerPart;
  static_assert(kOutputs <= kSparseThreads, "a thread finishes one output");
  __shared__ __align__(kVectorBytes) float sums_of_parts[kParts * kOutputs];
  __shared__ float received[kMaxCluster][kOutputs];
  __shared__ std::uint64_t all_arrived;
  extern __shared__ __align__(128) unsigned char stages_and_list[];

  const unsigned split_log2 = kMaySplit ? p.split_log2 : 0;
  const unsigned split = 1U << split_log2;
  const unsigned rank = kMaySplit ? blockIdx.y : 0;
  const std::uint32_t barrier = ptx::shared_address(&all_arrived);
  if (split > 1) {
    if (threadIdx.x == 0) ptx::init_dsmem_barrier(barrier);
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }
  ptx::wait_and_launch_dependents_if(p.pdl);
  if (threadIdx.x >= kSparseThreads) return scout(p);

  // Nothing overlaps the kernel's end, so its addresses are worked out now.
  const unsigned output = threadIdx.x;
  const unsigned n = blockIdx.x * kOutputs + output;
  const bool stores = ptx::pinned(unsigned{n < p.width * Access::kSize}) != 0;
  T* const y = reinterpret_cast<T*>(ptx::pinned(reinterpret_cast<std::uint64_t>(static_cast<T*>(p.y) + n)));
  float* const parts = static_cast<float*>(__cvta_shared_to_generic(ptx::pinned(ptx::shared_address(sums_of_parts))));

  // Compact a span of x, and add up its rows. One span covers most models.
  const unsigned lane = threadIdx.x % kLanes;
  const unsigned column = blockIdx.x * kLanes + lane;
  Floats<Access::kSize> sums{};
#pragma unroll 1
  for (unsigned start = 0; start < p.k; start += List::kSpan) {
    const auto [list, count] =
        List::compact(p.x + start, p.k - start, p.threshold, rank, split_log2,
                      reinterpret_cast<Survivor*>(stages_and_list + p.stages * Weights::kStageBytes));
    const auto* w = static_cast<const typename Access::Bits*>(p.w) + std::uint64_t{start} * p.w_stride + column;
    const Weights weights(stages_and_list, w, p.w_stride, list, column < p.width ? count : 0);
    weights.accumulate(threadIdx.x / kLanes * Weights::kGroup, kSparseThreads / kLanes * Weights::kGroup, p.stages,
                       sums);
  }

  // Sum over each warp, then the block, then the cluster in its first block.
  auto folded = fold<kLanes>(sums);
  float* const own = parts + threadIdx.x / kPerPart * kOutputs + lane * Access::kSize;
  reinterpret_cast<decltype(folded)*>(own)[threadIdx.x % kPerPart / kLanes] = folded;
  if (split > 1) ptx::cluster_wait();
  ptx::bar_sync(ptx::kFirstFreeBarrier, kSparseThreads);

  if (output >= kOutputs) return;
  float terms[kParts];
#pragma unroll
  for (int i = 0; i < kParts; ++i) terms[i] = parts[i * kOutputs + output];
  float sum = merge_tree<kParts>(terms);
  if (split > 1) {
    if (rank != 0) return ptx::st_async(&received[rank][output], sum, &all_arrived, 0);
    if (output == 0) ptx::mbarrier_arrive_expect_tx(barrier, (split - 1) * sizeof(received[0]));
    ptx::mbarrier_wait_cluster(barrier, 0);
#pragma unroll
    for (unsigned peer = 1; peer < kMaxCluster; ++peer) sum += peer < split ? received[peer][output] : 0.0F;
  }
  if (stores) *y = static_cast<T>(sum);
}

}  // namespace kernelmark::detail
