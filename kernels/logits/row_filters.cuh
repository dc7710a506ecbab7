#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernelmark/logits.h"
#include "kernels/logits/segmented_row.cuh"

namespace kernelmark::detail {

/// One row's sampling parameters, in a normal form: whatever keeps only the first token is a top_k of 1.
struct RowFilters {
  float uniform;
  float temperature;
  int top_k;    ///< `cols` when it is off.
  float top_p;  ///< Infinite when it is off.
  float min_p;

  RowFilters() = default;

  __device__ RowFilters(const SampleArgs& a, std::int64_t row)
      : uniform(a.uniform[row]),
        temperature(a.temperature != nullptr ? a.temperature[row] : 1),
        top_k(a.top_k != nullptr ? a.top_k[row] : 0),
        top_p(a.top_p != nullptr ? a.top_p[row] : 1),
        min_p(a.min_p != nullptr ? a.min_p[row] : 0) {
    if (top_k < 1 || top_k > a.cols) top_k = static_cast<int>(a.cols);
    if (!(temperature > 0) || top_p <= 0 || min_p > 1) top_k = 1, temperature = 1, top_p = 1, min_p = 0;
    if (!(top_p < 1)) top_p = INFINITY;
  }

  /// For Weights. Above 0 even at an infinite temperature, which must not unmask a token.
  [[nodiscard]] __device__ float scale() const { return fmaxf(1.44269504F / temperature, FLT_MIN); }

  /// min_p keeps the tokens that rank before this.
  [[nodiscard]] __device__ Token min_p_cut(float max) const {
    return min_p > 0 ? Token{fmaxf(fmaf(temperature, logf(min_p), max), -FLT_MAX), INT32_MAX} : past_unmasked();
  }

  /// The draw from a row of equal logits.
  [[nodiscard]] __device__ int draw_among_equals() const {
    const float kept = fminf(ceilf(top_p * static_cast<float>(top_k)), static_cast<float>(top_k));
    return static_cast<int>(fminf(fmaxf(uniform * kept, 0.0F), kept - 1));
  }
};

}  // namespace kernelmark::detail
