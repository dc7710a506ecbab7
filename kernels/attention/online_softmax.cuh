// FlashAttention's online softmax: the running maximum and sum of a warp's 16 queries.
//
// Scores and outputs lie as MMAs leave them: of each 8 columns, a lane has two in row lane / 4 and the same two in the
// row 8 below. That is also how an MMA takes its first operand, so the weights never leave their registers.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/attention/params.h"
#include "kernels/common/access.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// Which of a lane's two rows its sum `i` is in, and how far right of its first column.
__device__ constexpr int half_of(int i) { return i / 2 % 2; }
__device__ constexpr int column_of(int i) { return i / 4 * 8 + i % 2; }

/// Multiplies a lane's upper and lower row by a factor each.
template <int kCount>
__device__ __forceinline__ void rescale(float (&sums)[kCount], float2 factor) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] *= half_of(i) == 0 ? factor.x : factor.y;
}

/// 16 columns, as an MMA's first operand.
template <class T>
__device__ __forceinline__ uint4 to_operand(const float* sums) {
  return {Word<T>::pack(sums), Word<T>::pack(sums + 2), Word<T>::pack(sums + 4), Word<T>::pack(sums + 6)};
}

struct OnlineSoftmax {
  /// Weights are 2^(scaled score - shift). It follows the largest score, and is never -inf, so no difference is NaN.
  float shift[2] = {-FLT_MAX, -FLT_MAX};
  float sum[2] = {};  ///< Of this lane's weights.

  /// Turns scores into weights. Returns what the output must be multiplied by before their values are added to it.
  template <int kCount>
  [[nodiscard]] __device__ float2 weigh(float (&scores)[kCount], float scale_log2) {
    const float2 factor = raise_shift(scores, scale_log2, {true, true});
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      scores[i] = weight(scores[i], scale_log2, half_of(i));
      sum[half_of(i)] += scores[i];
    }
    return factor;
  }

  /// Makes the MMA's operands of the weights. A softmax is the same under any shift, so a row keeps its own until a
  /// weight comes near the end of fp16's range. Most steps then need no maximum and no rescaling; the others call
  /// `rescale_output(factors)`. A row's bits depend on no other row.
  template <class T, int kCount, class Rescale>
  __device__ void weigh_lazily(const float (&scores)[kCount], uint4 (&weights)[kCount / 8], float scale_log2,
                               const Rescale& rescale_output) {
    constexpr float kLargestSum = 0x1p15F;
    float added[2];
    const auto exponentiate = [&] {
#pragma unroll
      for (int first = 0; first < kCount; first += 8) {
        float eight[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          eight[i] = weight(scores[first + i], scale_log2, half_of(i));
          added[half_of(i)] = first == 0 && column_of(i) == 0 ? eight[i] : added[half_of(i)] + eight[i];
        }
        weights[first / 8] = to_operand<T>(eight);
      }
    };
    exponentiate();
    if (__any_sync(kWholeWarp, fmaxf(added[0], added[1]) > kLargestSum)) [[unlikely]] {
      rescale_output(raise_shift(scores, scale_log2,
                                 {max_of_lanes<4>(added[0]) > kLargestSum, max_of_lanes<4>(added[1]) > kLargestSum}));
      exponentiate();
    }
    sum[0] += added[0];
    sum[1] += added[1];
  }

  /// Of the lane's upper or lower row. All lanes take part.
  [[nodiscard]] __device__ SoftmaxState state(int half) const { return {shift[half], merge_lanes<4>(sum[half])}; }

 private:
  [[nodiscard]] __device__ float weight(float score, float scale_log2, int half) const {
    return ptx::exp2(fmaf(score, scale_log2, -shift[half]));
  }

  /// Raises the shift of the `wanted` rows to their largest score, and rescales `sum`. Returns the output's factors.
  template <int kCount>
  __device__ float2 raise_shift(const float (&scores)[kCount], float scale_log2, const bool (&wanted)[2]) {
    // Two chains for each row.
    float largest[4] = {scores[0], scores[1], scores[2], scores[3]};
#pragma unroll
    for (int i = 4; i < kCount; ++i) largest[i % 4] = fmaxf(largest[i % 4], scores[i]);
    float factor[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float of_row = max_of_lanes<4>(fmaxf(largest[2 * half], largest[2 * half + 1]));
      const float raised = wanted[half] ? fmaxf(shift[half], of_row * scale_log2) : shift[half];
      factor[half] = ptx::exp2(shift[half] - raised);
      shift[half] = raised;
      sum[half] *= factor[half];
    }
    return {factor[0], factor[1]};
  }
};

}  // namespace kernelmark::detail
