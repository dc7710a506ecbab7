// A warp's 16 queries, and all that they have seen so far. Every kernel keeps them so.
//
// Scores and outputs lie as MMAs leave them: of each 8 columns, a lane has two in row lane / 4 and the same two in the
// row 8 below. That is also how an MMA takes its first operand, so the weights never leave their registers.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// Which of a lane's two rows its sum `i` is in, and how far right of its first column.
__device__ constexpr int half_of(int i) { return i / 2 % 2; }
__device__ constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

/// Hides all but the first `upper` keys from the lane's upper row, and all but `lower` from the other. Even NaN.
template <int kCount>
__device__ __forceinline__ void mask_scores(float (&scores)[kCount], int upper, int lower) {
  const int first = threadIdx.x % 4 * 2;
  const int seen[] = {upper - first, lower - first};
#pragma unroll
  for (int i = 0; i < kCount; ++i) scores[i] = column_of(i) < seen[half_of(i)] ? scores[i] : -INFINITY;
}

/// 16 columns, as an MMA's first operand.
template <class T>
__device__ __forceinline__ uint4 to_operand(const float* sums) {
  return {Word<T>::pack(sums), Word<T>::pack(sums + 2), Word<T>::pack(sums + 4), Word<T>::pack(sums + 6)};
}

template <int kDim>
struct OnlineSoftmax {
  /// Weights are 2^(scaled score - shift). It follows the largest score, and is never -inf, so no difference is NaN.
  float shift[2] = {-FLT_MAX, -FLT_MAX};
  float sum[2] = {};  ///< Of this lane's weights.
  float out[kDim / 2] = {};

  /// Turns scores into weights. Returns what `out` must be multiplied by before their values are added to it.
  template <int kCount>
  [[nodiscard]] __device__ float2 weigh(float (&scores)[kCount], float scale_log2) {
    // Two chains for each row.
    float largest[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
    for (int i = 4; i < kCount; ++i) largest[i % 4] = fmaxf(largest[i % 4], scores[i]);
    float factor[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float of_row = max_of_lanes<4>(fmaxf(largest[2 * half], largest[2 * half + 1]));
      const float raised = fmaxf(shift[half], of_row * scale_log2);
      factor[half] = ptx::exp2(shift[half] - raised);
      shift[half] = raised;
      sum[half] *= factor[half];
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      scores[i] = ptx::exp2(fmaf(scores[i], scale_log2, -shift[half_of(i)]));
      sum[half_of(i)] += scores[i];
    }
    return {factor[0], factor[1]};
  }

  __device__ void rescale(float2 factor) {
#pragma unroll
    for (int i = 0; i < kDim / 2; ++i) out[i] *= half_of(i) == 0 ? factor.x : factor.y;
  }

  /// Makes `out` the result, for queries that have seen a key.
  __device__ void normalise() {
    rescale({ptx::reciprocal(merge_lanes<4>(sum[0])), ptx::reciprocal(merge_lanes<4>(sum[1]))});
  }
};

}  // namespace kernelmark::detail
