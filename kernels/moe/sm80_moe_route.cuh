// Top-k routing.
//
// Grid: a warp for each token, whose lanes hold kPerLane experts each, 32 apart.
// Shared memory: a token's scores, to look up the chosen ones, and its keys, to rank groups.
//
// A key is what an expert is chosen by, as an unsigned integer of the same order, so that redux.sync finds the largest.
// A round takes the best that is left, and among equals the lowest id.
#pragma once

#include <cfloat>

#include "kernelmark/moe.h"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

struct MoeRouteParams {
  static constexpr int kMaxWarps = 4;

  const void* logits;
  std::uint32_t logits_stride;
  const float* bias;
  std::int32_t* ids;
  float* weights;
  int tokens;
  int experts;
  int top;
  int groups;
  int keep;
  Divisor group_size;
  int log_team;  ///< So many lanes share the ranking of one group: 2 to this power.
  bool sums_two;
  bool sigmoid;
  bool renormalize;
  bool pdl;
  float scale;
};

/// Never 0, which stands for an expert that cannot be chosen. -0 equals 0, and NaN is the least.
__device__ __forceinline__ std::uint32_t ordered_key(float value) {
  const std::uint32_t bits = __float_as_uint(fmaxf(value + 0.0F, -INFINITY));
  return bits ^ (static_cast<std::int32_t>(bits) >> 31 | 0x80000000U);
}

__device__ __forceinline__ float value_of_key(std::uint32_t key) {
  return __uint_as_float(key ^ (static_cast<std::int32_t>(~key) >> 31 | 0x80000000U));
}

__device__ __forceinline__ float warp_sum(float value) {
#pragma unroll
  for (int distance = 1; distance < kWarpSize; distance *= 2) value += __shfl_xor_sync(kWholeWarp, value, distance);
  return value;
}

/// By a warp. Bit g << log_team of the result says whether group g is kept.
__device__ __forceinline__ unsigned kept_groups(const MoeRouteParams& p, const float* values) {
  const int lane = threadIdx.x;
  const int team = 1 << p.log_team;
  const int group = lane >> p.log_team;
  const int size = group < p.groups ? p.group_size.value() : 0;
  float best = -INFINITY;
  float second = -INFINITY;
#pragma unroll 8
  for (int i = lane & (team - 1); i < size; i += team) {
    // Each team starts elsewhere, or all would read the same banks.
    const int turned = i + group * team;
    const float value = values[group * size + turned - p.group_size.quotient(turned) * size];
    second = fmaxf(second, fminf(best, value));
    best = fmaxf(best, value);
  }
  for (int distance = 1; distance < team; distance *= 2) {
    const float other_best = __shfl_xor_sync(kWholeWarp, best, distance);
    second = fmaxf(fmaxf(second, __shfl_xor_sync(kWholeWarp, second, distance)), fminf(best, other_best));
    best = fmaxf(best, other_best);
  }
  const std::uint32_t key = ordered_key(p.sums_two && size > 1 ? best + second : best);
  int better = 0;
#pragma unroll 8
  for (int other = 0; other < p.groups; ++other) {
    const std::uint32_t others = __shfl_sync(kWholeWarp, key, other << p.log_team);
    better += others > key || (others == key && other < group);
  }
  return __ballot_sync(kWholeWarp, better < p.keep);
}

template <class T, int kPerLane>
__global__ void __launch_bounds__(MoeRouteParams::kMaxWarps* kWarpSize) moe_route_top_k(const MoeRouteParams p) {
  __shared__ float all_scores[MoeRouteParams::kMaxWarps][kPerLane * kWarpSize];
  __shared__ float all_biased[MoeRouteParams::kMaxWarps][kPerLane * kWarpSize];
  float* const scores = all_scores[threadIdx.y];
  float* const biased = all_biased[threadIdx.y];
  const int lane = threadIdx.x;
  const int token = blockIdx.x * blockDim.y + threadIdx.y;
  ptx::wait_and_launch_dependents_if(p.pdl);
  if (token >= p.tokens) return;

  // Load.
  const T* row = row_of(static_cast<const T*>(p.logits), token, p.logits_stride);
  T loaded[kPerLane];
  float biases[kPerLane];
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) {
    const int expert = min(i * kWarpSize + lane, p.experts - 1);
    loaded[i] = row[expert];
    biases[i] = p.bias != nullptr ? p.bias[expert] : 0;
  }
  float logits[kPerLane];
  float largest = -INFINITY;
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) {
    logits[i] = i * kWarpSize + lane < p.experts ? fmaxf(static_cast<float>(loaded[i]), -INFINITY) : -INFINITY;
    largest = fmaxf(largest, logits[i]);
  }

  // Score.
  float own[kPerLane];
  if (p.sigmoid) {
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) own[i] = ptx::reciprocal(1 + fast_exp(-logits[i]));
  } else {
    largest = fmaxf(value_of_key(__reduce_max_sync(kWholeWarp, ordered_key(largest))), -FLT_MAX);
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) sum += own[i] = logits[i] == largest ? 1 : fast_exp(logits[i] - largest);
    const float factor = ptx::reciprocal(fmaxf(warp_sum(sum), 1));
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) own[i] *= factor;
  }

  // Without a bias the logits decide, as they still differ where scores have saturated or underflowed.
  std::uint32_t keys[kPerLane];
#pragma unroll
  for (int i = 0; i < kPerLane; ++i) {
    const int expert = i * kWarpSize + lane;
    scores[expert] = own[i];
    biased[expert] = own[i] + biases[i];
    keys[i] = expert < p.experts ? ordered_key(p.bias != nullptr ? own[i] + biases[i] : logits[i]) : 0;
  }
  __syncwarp();
  if (p.keep < p.groups) {
    const unsigned kept = kept_groups(p, biased);
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) {
      if ((kept >> (p.group_size.quotient(i * kWarpSize + lane) << p.log_team & 31) & 1) == 0) keys[i] = 0;
    }
  }

  // Select.
  std::uint32_t chosen = 0;
#pragma unroll 1
  for (int round = 0; round < p.top; ++round) {
    std::uint32_t head = 0;
#pragma unroll
    for (const std::uint32_t key : keys) head = max(head, key);
    const std::uint32_t best = __reduce_max_sync(kWholeWarp, head);
    std::uint32_t place = 0;
#pragma unroll
    for (int i = kPerLane - 1; i >= 0; --i) place = keys[i] == head ? i : place;
    const std::uint32_t winner = __reduce_min_sync(kWholeWarp, head == best ? place * kWarpSize + lane : UINT32_MAX);
#pragma unroll
    for (int i = 0; i < kPerLane; ++i) keys[i] = winner == i * kWarpSize + lane ? 0 : keys[i];
    if (lane == round) chosen = winner;
  }

  // Weigh and store.
  const float score = lane < p.top ? scores[chosen] : 0;
  const float factor = p.renormalize ? p.scale * ptx::reciprocal(warp_sum(score) + 1e-20F) : p.scale;
  if (lane >= p.top) return;
  row_of(p.ids, token, p.top)[lane] = chosen;
  row_of(p.weights, token, p.top)[lane] = score * factor;
}

}  // namespace kernelmark::detail
