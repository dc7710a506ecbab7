#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/sparse_gemv.h"

namespace kernelmark::baselines {

/// sparse_gemv in float64. With a negative threshold it is the dense product.
class SparseGemvReference {
 public:
  explicit SparseGemvReference(const SparseGemvArgs& a)
      : x_{a.dtype, a.x, 0}, w_{a.dtype, a.w, a.w_stride}, k_(a.k), threshold_(a.threshold) {}

  __host__ __device__ Expected output(std::int64_t col) const {
    Expected y{};
    for (std::int64_t i = 0; i < k_; ++i) {
      const double x = x_(0, i);
      if (!(std::fabs(x) <= threshold_)) y.add(x * w_(i, col));
    }
    return y;
  }

 private:
  MatrixView x_;
  MatrixView w_;
  std::int64_t k_;
  double threshold_;
};

}  // namespace kernelmark::baselines
