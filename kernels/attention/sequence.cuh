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

/// The first key that any of a sequence's last `queries` tokens sees.
__device__ __forceinline__ int first_live_key(const AttentionParams& p, int length, int queries) {
  const int seen = length - queries + 1;
  return seen > p.window ? seen - p.window : 0;
}

/// Where the tiles of keys start, so that none straddles two pages.
__device__ __forceinline__ int first_tile_at(const AttentionParams& p, int first_live) {
  return p.page_table != nullptr ? first_live & -kTileKeys : first_live;
}

struct PrefillSequence {
  int length;
  int queries;
  int first_row;  ///< In q.
};

__device__ __forceinline__ PrefillSequence prefill_sequence(const AttentionParams& p, int sequence) {
  const int length = length_of(p, sequence);
  if (p.q_starts == nullptr) return {length, p.queries, sequence * p.queries};
  const int first_row = ptx::load_now(p.q_starts + sequence);
  if (p.all_are_queries) return {length, length, first_row};
  return {length, min(ptx::load_now(p.q_starts + sequence + 1) - first_row, p.queries), first_row};
}

/// Anything, for a token past the sequence's length.
__device__ __forceinline__ int page_of(const AttentionParams& p, int sequence, int token) {
  if (p.page_table == nullptr) return sequence;
  return ptx::load_now(row_of(p.page_table, sequence, p.page_table_stride) +
                       p.page_size.quotient(min(token, p.context - 1)));
}

__device__ __forceinline__ std::uint32_t slot_of(const AttentionParams& p, int token) {
  return p.page_size.divide(token).remainder;
}

}  // namespace kernelmark::detail
