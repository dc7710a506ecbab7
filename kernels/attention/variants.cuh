// Attention's variants, as policies that every kernel applies: to the scores before the softmax, and to a query's state
// after it. Scores lie as online_softmax.cuh describes.
#pragma once

#include <numbers>

#include "kernels/attention/online_softmax.cuh"
#include "kernels/common/edges.cuh"

namespace kernelmark::detail {

/// Logit soft-capping. The cap itself is a factor of `scale_log2`.
template <int kCount>
__device__ __forceinline__ void cap_scores(const AttentionParams& p, float (&scores)[kCount]) {
  if (p.softcap_scale == 0) return;
#pragma unroll
  for (int i = 0; i < kCount; ++i) scores[i] = ptx::tanh(scores[i] * p.softcap_scale);
}

// The masks hide even NaN. `own` is where the own token of each of a lane's two rows lies, counted from the first key.

template <int kCount>
__device__ __forceinline__ void mask_future(float (&scores)[kCount], int2 own) {
  const int first = threadIdx.x % 4 * 2;
  const int last[] = {own.x - first, own.y - first};
#pragma unroll
  for (int i = 0; i < kCount; ++i) scores[i] = column_of(i) <= last[half_of(i)] ? scores[i] : -INFINITY;
}

template <int kCount>
__device__ __forceinline__ void mask_expired(float (&scores)[kCount], int2 own, int window) {
  const int first = threadIdx.x % 4 * 2;
  const int last_expired[] = {own.x - first - window, own.y - first - window};
#pragma unroll
  for (int i = 0; i < kCount; ++i) scores[i] = column_of(i) > last_expired[half_of(i)] ? scores[i] : -INFINITY;
}

/// The cap, then the causal mask, then the sliding window.
template <int kCount>
__device__ __forceinline__ void cap_and_mask(const AttentionParams& p, float (&scores)[kCount], int2 own) {
  cap_scores(p, scores);
  mask_future(scores, own);
  if (p.window != kNoWindow) mask_expired(scores, own, p.window);
}

/// finish_query() would otherwise wait for DRAM.
__device__ __forceinline__ void prefetch_finish(const AttentionParams& p, int head) {
  if (p.sinks != nullptr) ptx::prefetch_to_l2(p.sinks + head);
  if (p.v_scale != nullptr) ptx::prefetch_to_l2(p.v_scale);
}

/// From a query's state over all its keys: adds the sink, writes the LSE if wanted, and returns what turns the sum of
/// weighted values into y. A query without keys gets zeros.
__device__ __forceinline__ float finish_query(const AttentionParams& p, SoftmaxState state, int row, int head,
                                              bool writes_lse) {
  float factor = p.v_scale != nullptr ? *p.v_scale : 1;
  if (p.sinks != nullptr) {
    const float sink = p.sinks[head] * std::numbers::log2e_v<float>;
    const float max = fmaxf(state.max, sink);
    const float kept = ptx::exp2(state.max - max);
    state = {max, state.sum * kept + ptx::exp2(sink - max)};
    factor *= kept;
  }
  if (p.lse != nullptr && writes_lse)
    row_of(p.lse, row, p.q_heads)[head] = (state.max + __log2f(state.sum)) * std::numbers::ln2_v<float>;
  return state.sum == 0 ? 0.0F : factor * ptx::reciprocal(state.sum);
}

}  // namespace kernelmark::detail
