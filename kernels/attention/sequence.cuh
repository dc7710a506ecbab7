// Where a sequence's queries, keys and values are.
#pragma once

#include <cstdint>

#include "kernels/attention/params.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"

namespace kernelmark::detail {

__device__ __forceinline__ int length_of(const AttentionParams& p, int sequence) {
  return p.lengths != nullptr ? min(ptx::load_now(p.lengths + sequence), p.context) : p.context;
}

/// By a whole warp: the sequence in this `slot` of the launch order, where the last 32 go from longest to shortest.
__device__ __forceinline__ int ending_with_the_shortest(const AttentionParams& p, int slot) {
  const int first = max(0, p.batch - kWarpSize);
  if (slot < first) return slot;
  const int lane = threadIdx.x % kWarpSize;
  const int own = first + lane < p.batch ? length_of(p, first + lane) : INT32_MIN;
  int ahead = 0;
#pragma unroll
  for (int i = 0; i < kWarpSize; ++i) ahead += __shfl_sync(kWholeWarp, own, i) + (i < lane) > own;
  return first + __ffs(__ballot_sync(kWholeWarp, first + ahead == slot)) - 1;
}

/// In a prefill.
__device__ __forceinline__ int first_query_of(const AttentionParams& p, int sequence) {
  return p.q_starts != nullptr ? ptx::load_now(p.q_starts + sequence) : sequence * p.context;
}

/// Anything, for a token past the sequence's length.
__device__ __forceinline__ int page_of(const AttentionParams& p, int sequence, int token) {
  if (p.page_table == nullptr) return sequence;
  return ptx::load_now(row_of(p.page_table, sequence, p.page_table_stride) +
                       p.page_size.quotient(min(token, p.context - 1)));
}

/// Asks the L2 for one sector of a sequence's page table.
__device__ __forceinline__ void prefetch_pages(const AttentionParams& p, int sequence, unsigned sector) {
  constexpr unsigned kPagesPerSector = 8;
  if (p.page_table != nullptr && sector * kPagesPerSector < p.page_table_stride)
    ptx::prefetch_to_l2(row_of(p.page_table, sequence, p.page_table_stride) + sector * kPagesPerSector);
}

__device__ __forceinline__ std::uint32_t slot_of(const AttentionParams& p, int token) {
  return p.page_size.divide(token).remainder;
}

}  // namespace kernelmark::detail
