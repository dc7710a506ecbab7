// What the sampler's baselines and its check read from its arguments.
#pragma once

#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernelmark/logits.h"

namespace kernelmark::baselines {

/// One row's. `temperature` is above 0 and `top_k` within the row: greedy is a top_k of 1.
struct Filters {
  double temperature;
  std::int64_t top_k;
  double top_p;
  double min_p;

  /// Of the weight e^exponent, which is 1 for the row's `max` even where that is infinite.
  template <class Real>
  [[nodiscard]] __host__ __device__ Real exponent(Real logit, Real max) const {
    return logit == max ? 0 : (logit - max) / static_cast<Real>(temperature);
  }
};

__host__ __device__ inline Filters filters_of(const SampleArgs& a, std::int64_t row) {
  const double temperature = a.temperature != nullptr ? a.temperature[row] : 1;
  if (!(temperature > 0)) return {1, 1, 1, 0};
  const std::int64_t top_k = a.top_k != nullptr ? a.top_k[row] : 0;
  return {temperature, top_k > 0 && top_k < a.cols ? top_k : a.cols, a.top_p != nullptr ? a.top_p[row] : 1,
          a.min_p != nullptr ? a.min_p[row] : 0};
}

/// Rises as the logit falls. Both zeros have one key, and NaN has that of -inf.
__host__ __device__ inline std::uint32_t rank_key(float logit) {
  logit = logit == 0 ? 0 : logit > -HUGE_VALF ? logit : -HUGE_VALF;
  std::uint32_t bits = 0;
  memcpy(&bits, &logit, sizeof(bits));
  return bits >> 31 != 0 ? bits : bits ^ 0x7fffffffU;
}

__host__ __device__ inline float logit_of_key(std::uint32_t key) {
  const std::uint32_t bits = key >> 31 != 0 ? key : key ^ 0x7fffffffU;
  float logit = 0;
  memcpy(&logit, &bits, sizeof(bits));
  return logit;
}

}  // namespace kernelmark::baselines
