// Split-KV: a decode step's keys are split among warps and blocks, each of which finds a partial attention state.
// Merging the states gives y.
#pragma once

#include <cfloat>

#include "kernels/attention/decode_params.h"
#include "kernels/attention/variants.cuh"

namespace kernelmark::detail {

/// One query head of one of a sequence's queries.
struct QueryRow {
  int query;
  int head;
};

/// Partial attention state of one query over a range of keys: running max, sum of exponentials, and four output
/// columns, not yet divided by that sum.
struct PartialState {
  SoftmaxState softmax;
  float4 out;
};

/// Merges `count` partial states of one query, in a fixed order. It always reads `kMost`, the last one again and again:
/// that is quicker than a branch round each.
template <int kMost>
class Merger {
 public:
  template <class SoftmaxOf>
  __device__ Merger(int count, const SoftmaxOf& softmax_of) : last_(count - 1) {
    SoftmaxState states[kMost];
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      states[i] = softmax_of(min(i, last_));
      softmax.max = fmaxf(softmax.max, states[i].max);
    }
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      factors_[i] = i <= last_ ? ptx::exp2(states[i].max - softmax.max) : 0;
      softmax.sum += states[i].sum * factors_[i];
    }
  }

  /// Merges four of the query's columns.
  template <class OutOf>
  __device__ float4 operator()(const OutOf& out_of) const {
    float4 all{};
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      const float4 out = out_of(min(i, last_));
      all = {all.x + out.x * factors_[i], all.y + out.y * factors_[i], all.z + out.z * factors_[i],
             all.w + out.w * factors_[i]};
    }
    return all;
  }

  SoftmaxState softmax{-FLT_MAX, 0};

 private:
  int last_;
  float factors_[kMost];
};

/// Merges `states[0]`, `states[stride]` and so on.
template <int kMost>
__device__ __forceinline__ PartialState merge_states(const PartialState* states, int stride, int count) {
  const Merger<kMost> merge(count, [&](int i) { return states[i * stride].softmax; });
  return {merge.softmax, merge([&](int i) { return states[i * stride].out; })};
}

/// Where a row's partial state lies among all rows of the workspace.
__device__ __forceinline__ unsigned partial_row(const DecodeParams& d, int slot, QueryRow row) {
  return slot * d.partials.rows + row.query * d.attention.q_heads + row.head;
}

template <class T>
__device__ __forceinline__ T* result_of(const AttentionParams& p, int sequence, QueryRow row) {
  return row_of(static_cast<T*>(p.y), sequence * p.queries + row.query, p.y_stride) + row.head * p.v.dim;
}

/// A row of y, for a query whose state is over all its keys.
template <class T>
class ResultRow {
 public:
  __device__ ResultRow(const AttentionParams& p, int sequence, QueryRow row, SoftmaxState softmax, bool writes_lse)
      : y_(result_of<T>(p, sequence, row)),
        factor_(finish_query(p, softmax, sequence * p.queries + row.query, row.head, writes_lse)),
        aligned_(p.aligned) {}

  __device__ void operator()(int item, float4 out) const {
    const float four[] = {out.x * factor_, out.y * factor_, out.z * factor_, out.w * factor_};
    if (aligned_) {
      reinterpret_cast<uint2*>(y_)[item] = {Word<T>::pack(four), Word<T>::pack(four + 2)};
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) y_[4 * item + i] = T{four[i]};
    }
  }

 private:
  T* y_;
  float factor_;
  bool aligned_;
};

}  // namespace kernelmark::detail
