#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/swiglu.h"

namespace kernelmark::baselines {

/// swiglu in float64.
class SwigluReference {
 public:
  explicit SwigluReference(const SwigluArgs& a) : gate_up_{a.dtype, a.gate_up, a.gate_up_stride}, cols_(a.cols) {}

  /// Where the gate is very negative, the result is as sensitive to its rounding as an exponential is.
  __host__ __device__ Expected output(std::int64_t row, std::int64_t col) const {
    const double gate = gate_up_(row, col);
    const double y = gate / (1 + std::exp(-gate)) * gate_up_(row, cols_ + col);
    return {y, std::fabs(y) * (1 + std::fmax(-gate, 0.0) / 4)};
  }

 private:
  MatrixView gate_up_;
  std::int64_t cols_;
};

}  // namespace kernelmark::baselines
