#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/softmax.h"

namespace kernelmark::baselines {

/// softmax in float64. A reduction covers the columns from `first` to `end`, as far as they exist.
class SoftmaxReference {
 public:
  explicit SoftmaxReference(const SoftmaxArgs& a) : x_{a.dtype, a.x, a.x_stride}, cols_(a.cols) {}

  __host__ __device__ double max(std::int64_t row, std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    double most = -HUGE_VAL;
    for (std::int64_t col = first; col < end && col < cols_; ++col) most = std::fmax(most, x_(row, col));
    return most;
  }

  __host__ __device__ double sum(std::int64_t row, double row_max, std::int64_t first = 0,
                                 std::int64_t end = INT64_MAX) const {
    double sum = 0;
    for (std::int64_t col = first; col < end && col < cols_; ++col) sum += std::exp(x_(row, col) - row_max);
    return sum;
  }

  /// Rounding the exponent by some share of itself changes the result by that share times the exponent.
  __host__ __device__ Expected output(std::int64_t row, std::int64_t col, double row_max, double row_sum) const {
    if (x_(row, col) == -HUGE_VAL) return {0, 0};
    const double exponent = x_(row, col) - row_max;
    const double y = std::exp(exponent) / row_sum;
    return {y, y * (1 - exponent / 4)};
  }

 private:
  MatrixView x_;
  std::int64_t cols_;
};

/// softmax_bwd in float64.
class SoftmaxBwdReference {
 public:
  explicit SoftmaxBwdReference(const SoftmaxBwdArgs& a)
      : y_{a.dtype, a.y, a.y_stride}, dy_{a.dtype, a.dy, a.dy_stride}, cols_(a.cols) {}

  __host__ __device__ Expected dot(std::int64_t row, std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    Expected dot{};
    for (std::int64_t col = first; col < end && col < cols_; ++col) dot.add(y_(row, col) * dy_(row, col));
    return dot;
  }

  __host__ __device__ Expected dx(std::int64_t row, std::int64_t col, Expected row_dot) const {
    const double y = y_(row, col);
    const double dy = dy_(row, col);
    return {y * (dy - row_dot.value), std::fabs(y) * (std::fabs(dy) + row_dot.terms)};
  }

 private:
  MatrixView y_;
  MatrixView dy_;
  std::int64_t cols_;
};

}  // namespace kernelmark::baselines
