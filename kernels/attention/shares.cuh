// A decode step's keys are split among warps and blocks. These are the parts that they find, and how parts become y.
#pragma once

#include <cfloat>

#include "kernels/attention/params.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"

namespace kernelmark::detail {

struct DecodeParams {
  AttentionParams attention;
  Divisor kv_heads;
  Divisor blocks_per_group;  ///< More than one only for groups of more than 16.
  int splits;
  bool by_length;
  Divisor items_per_block;  ///< What each block of a cluster finishes. An item is four columns of a head.
  float4* outs;             ///< [batch, q_heads, splits, dim / 4]
  float2* norms;            ///< [batch, q_heads, splits]
};

/// What a query has of some of its keys, in four columns.
struct Share {
  float2 norm;  ///< OnlineSoftmax's shift, and the sum of the weights.
  float4 out;
};

/// Of `share_of(0)` to `share_of(count - 1)`, with all their loads in flight at once.
template <int kMaxCount, class ShareOf>
__device__ __forceinline__ Share merge_shares(int count, const ShareOf& share_of) {
  Share shares[kMaxCount];
  Share all{{-FLT_MAX, 0.0F}, {}};
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) shares[i] = i < count ? share_of(i) : all;
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) all.norm.x = fmaxf(all.norm.x, shares[i].norm.x);
#pragma unroll
  for (int i = 0; i < kMaxCount; ++i) {
    const auto& [norm, out] = shares[i];
    const float factor = ptx::exp2(norm.x - all.norm.x);
    all.norm.y += norm.y * factor;
    all.out = {all.out.x + out.x * factor, all.out.y + out.y * factor, all.out.z + out.z * factor,
               all.out.w + out.w * factor};
  }
  return all;
}

/// From a query's share of all its keys. Without any, that is zeros.
template <class T>
__device__ __forceinline__ void store_result(const AttentionParams& p, int sequence, int col, const Share& all) {
  const float factor = all.norm.y == 0 ? 0.0F : ptx::reciprocal(all.norm.y);
  T* y = row_of(static_cast<T*>(p.y), sequence, p.y_stride) + col;
  y[0] = T{all.out.x * factor};
  y[1] = T{all.out.y * factor};
  y[2] = T{all.out.z * factor};
  y[3] = T{all.out.w * factor};
}

}  // namespace kernelmark::detail
