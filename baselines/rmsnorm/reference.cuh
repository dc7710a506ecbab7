#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/rmsnorm.h"

namespace kernelmark::baselines {

/// rmsnorm and add_rmsnorm in float64. It reads the operands as they are before a launch, and writes nothing.
class RmsNormReference {
 public:
  explicit RmsNormReference(const RmsNormArgs& a)
      : x_{a.dtype, a.x, a.x_stride}, weight_{a.dtype, a.weight, 0}, cols_(a.cols), eps_(a.eps) {}

  explicit RmsNormReference(const AddRmsNormArgs& a)
      : x_{a.dtype, a.x, a.x_stride},
        residual_{a.dtype, a.residual, a.residual_stride},
        weight_{a.dtype, a.weight, 0},
        cols_(a.cols),
        eps_(a.eps) {}

  /// The new residual, before rounding.
  __host__ __device__ double sum(std::int64_t row, std::int64_t col) const {
    return x_(row, col) + residual_(row, col);
  }

  __host__ __device__ double rms(std::int64_t row) const {
    double squares = 0;
    for (std::int64_t col = 0; col < cols_; ++col) {
      const double value = input(row, col);
      squares += value * value;
    }
    return std::sqrt(squares / static_cast<double>(cols_) + eps_);
  }

  __host__ __device__ double output(std::int64_t row, std::int64_t col, double row_rms) const {
    return input(row, col) / row_rms * weight_(0, col);
  }

 private:
  /// What is normalised: x, or the residual as it is stored.
  __host__ __device__ double input(std::int64_t row, std::int64_t col) const {
    return residual_.data == nullptr ? x_(row, col) : round_to(x_.dtype, static_cast<float>(sum(row, col)));
  }

  MatrixView x_;
  MatrixView residual_{};
  MatrixView weight_;
  std::int64_t cols_;
  double eps_;
};

/// rmsnorm_bwd in float64.
class RmsNormBwdReference {
 public:
  explicit RmsNormBwdReference(const RmsNormBwdArgs& a)
      : forward_(RmsNormArgs{a.dtype, a.rows, a.cols, a.x, a.x_stride, a.weight, nullptr, 0, a.eps}),
        x_{a.dtype, a.x, a.x_stride},
        dy_{a.dtype, a.dy, a.dy_stride},
        weight_{a.dtype, a.weight, 0},
        rows_(a.rows),
        cols_(a.cols) {}

  __host__ __device__ double rms(std::int64_t row) const { return forward_.rms(row); }

  /// mean(dy * weight * x)
  __host__ __device__ Expected mean(std::int64_t row) const {
    Expected mean{};
    for (std::int64_t col = 0; col < cols_; ++col)
      mean.add(dy_(row, col) * weight_(0, col) * x_(row, col) / static_cast<double>(cols_));
    return mean;
  }

  __host__ __device__ Expected dx(std::int64_t row, std::int64_t col, double row_rms, Expected row_mean) const {
    const double direct = dy_(row, col) * weight_(0, col) / row_rms;
    const double through_rms = x_(row, col) / (row_rms * row_rms * row_rms);
    return {direct - through_rms * row_mean.value, std::fabs(direct) + std::fabs(through_rms) * row_mean.terms};
  }

  __host__ __device__ Expected dw(std::int64_t col, const double* rms_of_rows) const {
    Expected dw{};
    for (std::int64_t row = 0; row < rows_; ++row) dw.add(dy_(row, col) * x_(row, col) / rms_of_rows[row]);
    return dw;
  }

 private:
  RmsNormReference forward_;
  MatrixView x_;
  MatrixView dy_;
  MatrixView weight_;
  std::int64_t rows_;
  std::int64_t cols_;
};

}  // namespace kernelmark::baselines
