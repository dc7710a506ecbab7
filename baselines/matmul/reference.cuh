#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

/// The matrix product in float64.
class MatmulReference {
 public:
  explicit MatmulReference(const GemmArgs& a) : x_{a.dtype, a.x, a.x_stride}, w_{a.dtype, a.w, a.w_stride}, k_(a.k) {}

  __host__ __device__ double output(std::int64_t row, std::int64_t col) const { return dot(x_, row, w_, col); }

  /// x_length(row) * w_length(col) bounds the sum of an output's terms' magnitudes.
  __host__ __device__ double x_length(std::int64_t row) const { return std::sqrt(dot(x_, row, x_, row)); }
  __host__ __device__ double w_length(std::int64_t col) const { return std::sqrt(dot(w_, col, w_, col)); }

 private:
  __host__ __device__ double dot(const MatrixView& a, std::int64_t a_row, const MatrixView& b,
                                 std::int64_t b_row) const {
    double sum = 0;
    for (std::int64_t i = 0; i < k_; ++i) sum += a(a_row, i) * b(b_row, i);
    return sum;
  }

  MatrixView x_;
  MatrixView w_;
  std::int64_t k_;
};

}  // namespace kernelmark::baselines
