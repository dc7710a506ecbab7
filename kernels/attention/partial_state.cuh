// Split-KV: a decode step's keys are split among warps and blocks, each of which finds a partial attention state.
// Merging the states gives y.
#pragma once

#include <cfloat>

#include "kernels/attention/params.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"

namespace kernelmark::detail {

/// Of one query over a range of keys. Its log-sum-exp (LSE), to base 2, is max + log2(sum).
struct alignas(8) SoftmaxState {
  float max;  ///< Of the scaled scores.
  float sum;  ///< Of 2^(scaled score - max).
};

struct DecodeParams {
  AttentionParams attention;
  Divisor kv_heads;
  Divisor blocks_per_group;  ///< More than one only for groups of more than 16.
  int splits;
  bool by_length;
  Divisor items_per_block;  ///< What each block of a cluster finishes. An item is four columns of a head.
  float4* outs;             ///< [batch, q_heads, splits, dim / 4]
  SoftmaxState* softmaxes;  ///< [batch, q_heads, splits]
};

/// Partial attention state of one query over a range of keys: running max, sum of exponentials, and four output
/// columns, not yet divided by that sum.
struct PartialState {
  SoftmaxState softmax;
  float4 out;
};

/// Merges `state_of(0)` to `state_of(count - 1)` in that order, with all their loads in flight at once.
template <int kMaxCount, class StateOf>
__device__ __forceinline__ PartialState merge_states(int count, const StateOf& state_of) {
  PartialState states[kMaxCount];
  PartialState all{{-FLT_MAX, 0.0F}, {}};
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) states[i] = i < count ? state_of(i) : all;
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) all.softmax.max = fmaxf(all.softmax.max, states[i].softmax.max);
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) {
    const auto& [softmax, out] = states[i];
    const float factor = ptx::exp2(softmax.max - all.softmax.max);
    all.softmax.sum += softmax.sum * factor;
    all.out = {all.out.x + out.x * factor, all.out.y + out.y * factor, all.out.z + out.z * factor,
               all.out.w + out.w * factor};
  }
  return all;
}

/// Writes four columns of y from a query's state over all its keys. A query without keys gets zeros.
template <class T>
__device__ __forceinline__ void store_result(const AttentionParams& p, int sequence, int col, const PartialState& all) {
  const float factor = all.softmax.sum == 0 ? 0.0F : ptx::reciprocal(all.softmax.sum);
  T* y = row_of(static_cast<T*>(p.y), sequence, p.y_stride) + col;
  y[0] = T{all.out.x * factor};
  y[1] = T{all.out.y * factor};
  y[2] = T{all.out.z * factor};
  y[3] = T{all.out.w * factor};
}

}  // namespace kernelmark::detail
