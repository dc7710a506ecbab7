#pragma once

#include <cmath>

#include "kernelmark/moe.h"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

/// Every Activation as g sigmoid(g (linear + cubic g^2)) (u + up_offset), with g and u clamped to `limit`.
struct GatedActivation {
  float linear = 1;
  float cubic = 0;
  float up_offset = 0;
  float limit = HUGE_VALF;

  static GatedActivation of(Activation activation) {
    constexpr float kGelu = 1.5957691216F;  // 2 sqrt(2 / pi), since 1 + tanh(z) = 2 sigmoid(2 z).
    if (activation == Activation::kGeglu) return {.linear = kGelu, .cubic = 0.044715F * kGelu};
    if (activation == Activation::kClamped) return {.linear = 1.702F, .up_offset = 1, .limit = 7};
    return {};
  }

  /// NaN stays NaN.
  __device__ float operator()(float gate, float up) const {
    const float g = gate > limit ? limit : gate;
    const float u = fabsf(up) > limit ? copysignf(limit, up) : up;
    return g * ptx::reciprocal(1 + fast_exp(-g * fmaf(cubic * g, g, linear))) * (u + up_offset);
  }
};

}  // namespace kernelmark::detail
