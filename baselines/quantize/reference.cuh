#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/fp8.h"

namespace kernelmark::baselines {

/// The nearest value of an FP8 format, ties to even, saturated. By arithmetic alone: it shares no conversion with what
/// it checks.
__host__ __device__ inline double nearest_fp8(DType format, double value) {
  if (value == 0 || value != value) return value;
  const int fraction_bits = format == DType::kE4m3 ? 3 : 2;
  const int least_exponent = format == DType::kE4m3 ? -6 : -14;
  const double magnitude = fmin(fabs(value), double{largest_value(format)});
  const int exponent = ilogb(magnitude);
  const double step = ldexp(1.0, (exponent < least_exponent ? least_exponent : exponent) - fraction_bits);
  return copysign(rint(magnitude / step) * step, value);
}

/// To the bit. A group is what one maximum is taken over: a block, or else a row.
class QuantizeReference {
 public:
  explicit QuantizeReference(const QuantizeArgs& a)
      : x_{a.dtype, a.x, a.x_stride},
        format_(a.format),
        rows_(a.rows),
        cols_(a.cols),
        width_(a.scaling == Scaling::kBlock ? kScaleBlock : a.cols) {}

  std::int64_t groups() const { return rows_ * ((cols_ + width_ - 1) / width_); }

  /// Groups are numbered as their scales are stored.
  __host__ __device__ std::int64_t group_of(std::int64_t row, std::int64_t col) const {
    return col / width_ * rows_ + row;
  }

  __host__ __device__ float largest_magnitude(std::int64_t group) const {
    const std::int64_t first = group / rows_ * width_;
    double largest = 0;
    for (std::int64_t col = first; col < first + width_ && col < cols_; ++col)
      largest = fmax(largest, fabs(x_(group % rows_, col)));
    return static_cast<float>(largest);
  }

  __host__ __device__ float scale(float magnitude) const {
    return fmaxf(magnitude * (1 / largest_value(format_)), FLT_MIN);
  }

  __host__ __device__ double input(std::int64_t row, std::int64_t col) const { return x_(row, col); }

  /// `nudge` multiplies the quotient before it is rounded.
  __host__ __device__ double output(std::int64_t row, std::int64_t col, float scale, double nudge = 1) const {
    const float quotient = static_cast<float>(x_(row, col)) * (1 / scale);
    return nearest_fp8(format_, quotient * nudge);
  }

 private:
  MatrixView x_;
  DType format_;
  std::int64_t rows_;
  std::int64_t cols_;
  std::int64_t width_;
};

}  // namespace kernelmark::baselines
