// The epilogue's transform for a linear layer, applied in fp32 to finished sums, after any split-K reduction:
//
//   y[row, col] = sum * w_scale[col] + bias[col]
//
// There is a w_scale[col] only under FP8's row scaling, and a bias only if one is given.
#pragma once

#include <cstdint>

#include "kernels/common/ptx.cuh"
#include "kernels/gemm/epilogue/output_type.cuh"

namespace kernelmark::detail {

/// For one column. Columns past the end have the terms of the last one. A kernel makes this early, and applies it late.
template <class T>
class ScaleAndBias {
 public:
  __device__ ScaleAndBias(const GemmParams& p, int col, int group = 0) : p_(p) {
    if (scales(p)) scale_ = p.scales.w[index(p, col, group)];
    if (p.bias != nullptr) bias_ = p.bias[index(p, col, group)];
  }

  [[nodiscard]] __device__ float operator()(float sum) const {
    float bias[2];
    with_output_type<T>(p_, [&]<class Y>(Y) { Word<Y>::unpack(bias_, bias); });
    return fmaf(sum, scale_, bias[0]);
  }

  [[nodiscard]] static __host__ __device__ bool scales(const GemmParams& p) { return kIsE4m3<T> && p.scales.by_column; }
  [[nodiscard]] static __host__ __device__ bool is_identity(const GemmParams& p) {
    return !scales(p) && p.bias == nullptr;
  }

  [[nodiscard]] static __device__ std::uint32_t index(const GemmParams& p, int col, int group) {
    return group * p.n + min(col, p.n - 1);
  }

  /// Asks the L2 for a column's terms. That is safe while the preceding kernel still runs.
  static __device__ void prefetch(const GemmParams& p, int col, int group = 0) {
    if (scales(p)) ptx::prefetch_to_l2(p.scales.w + index(p, col, group));
    if (p.bias != nullptr) ptx::prefetch_to_l2(p.bias + index(p, col, group));
  }

 private:
  const GemmParams& p_;
  float scale_ = 1;
  std::uint32_t bias_ = 0;
};

/// Stands in for ScaleAndBias where the host knows that it is the identity.
struct NoTransform {
  __device__ NoTransform(const GemmParams& /*p*/, int /*col*/) {}
  [[nodiscard]] __device__ float operator()(float sum) const { return sum; }
};

}  // namespace kernelmark::detail
