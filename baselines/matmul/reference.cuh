#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

/// The matrix product in float64. A View gives the value at a row and a column.
template <class View, class WView = View>
class ProductReference {
 public:
  ProductReference(const View& x, const WView& w, std::int64_t k) : x_(x), w_(w), k_(k) {}

  __host__ __device__ double output(std::int64_t row, std::int64_t col) const { return dot(x_, row, w_, col); }

  /// x_length(row) * w_length(col) bounds the sum of an output's terms' magnitudes.
  __host__ __device__ double x_length(std::int64_t row) const { return std::sqrt(dot(x_, row, x_, row)); }
  __host__ __device__ double w_length(std::int64_t col) const { return std::sqrt(dot(w_, col, w_, col)); }

  /// The squares of those lengths, over a range of k.
  __host__ __device__ double x_squares(std::int64_t row, std::int64_t first, std::int64_t end) const {
    return dot(x_, row, x_, row, first, end);
  }
  __host__ __device__ double w_squares(std::int64_t col, std::int64_t first, std::int64_t end) const {
    return dot(w_, col, w_, col, first, end);
  }

 private:
  template <class A, class B>
  __host__ __device__ double dot(const A& a, std::int64_t a_row, const B& b, std::int64_t b_row, std::int64_t first = 0,
                                 std::int64_t end = INT64_MAX) const {
    double sum = 0;
    for (std::int64_t i = first; i < end && i < k_; ++i) sum += a(a_row, i) * b(b_row, i);
    return sum;
  }

  View x_;
  WView w_;
  std::int64_t k_;
};

class MatmulReference : public ProductReference<MatrixView> {
 public:
  explicit MatmulReference(const GemmArgs& a)
      : ProductReference({a.dtype, a.x, a.x_stride}, {a.dtype, a.w, a.w_stride}, a.k) {}
};

}  // namespace kernelmark::baselines
