#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/logits.h"

namespace kernelmark::baselines {

/// The fp32 arithmetic that cross_entropy's baselines share. `max` is the row's largest z, and `sum` that of e^(z -
/// max).
struct CrossEntropyRow {
  const CrossEntropyArgs& a;
  std::int64_t row;
  std::int32_t target = a.targets[row];
  float scale = a.grad_scale != nullptr ? *a.grad_scale : 1;

  __host__ __device__ bool is_ignored() const { return target == a.ignore_index; }

  __host__ __device__ float capped(float logit) const {
    return a.softcap > 0 ? a.softcap * tanhf(logit / a.softcap) : logit;
  }

  __host__ __device__ float z(std::int64_t col) const {
    return capped(load(a.dtype, a.logits, row * a.logits_stride + col));
  }

  /// Reads the target's logit, and so comes before any gradient is written.
  __host__ __device__ float loss(float max, float sum, float sum_of_z) const {
    if (is_ignored()) return 0;
    const float at_target = target >= 0 && target < a.cols ? z(target) : 0;
    const float smoothed =
        a.label_smoothing > 0 ? a.label_smoothing * (max - sum_of_z / static_cast<float>(a.cols)) : 0;
    return logf(sum) + (1 - a.label_smoothing) * (max - at_target) + smoothed;
  }

  __host__ __device__ float gradient(std::int64_t col, float z_of_col, float max, float inverse_sum) const {
    if (is_ignored()) return 0;
    const float label = (col == target ? 1 - a.label_smoothing : 0) + a.label_smoothing / static_cast<float>(a.cols);
    const float tanh_z = a.softcap > 0 ? z_of_col / a.softcap : 0;
    return (expf(z_of_col - max) * inverse_sum - label) * (1 - tanh_z * tanh_z) * scale;
  }
};

}  // namespace kernelmark::baselines
