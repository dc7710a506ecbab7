// The arithmetic of both directions, on the few accesses of a row that one thread holds. Either direction needs one
// summary of the whole row before it can give any result, so the same kernels serve both:
//
//   Piece piece(bits);          The thread's accesses of each input, with padding() for those past the row's end.
//   piece.summary               To be merged over the row.
//   piece.result(i, whole)      The output for access i.
//   Piece(bits, whole)          Cheaper, where the row's summary is already known.
#pragma once

#include <cfloat>
#include <cmath>

#include "kernels/common/access.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

template <class Access, int kAccesses>
class SoftmaxForward {
 public:
  static constexpr int kCount = kAccesses;
  static constexpr int kInputs = 1;
  using Summary = Exponentials;
  using Bits = typename Access::Bits;

  static __device__ Bits padding() { return Access::filled_with(-INFINITY); }

  /// Each thread starts from its own maximum, so the row needs one exchange and not two.
  __device__ explicit SoftmaxForward(const Bits (&x)[kInputs][kCount]) : SoftmaxForward(x, {max_of(x[0]), 0.0F}) {}

  __device__ SoftmaxForward(const Bits (&x)[kInputs][kCount], Summary whole) {
    float sums[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      powers_[i] = Access::unpack(x[0][i]);
      // Subtracting first costs an instruction, but cannot overflow on masks such as bf16's lowest value.
#pragma unroll
      for (float& value : powers_[i].values) value = fast_exp(value - whole.max);
      sums[i] = merge_tree<Access::kSize>(powers_[i].values);
    }
    summary = {whole.max, merge_tree<kCount>(sums)};
  }

  __device__ Bits result(int i, Summary whole) const {
    const float scale = whole.sum == 0.0F ? 0.0F : fast_exp(summary.max - whole.max) * ptx::reciprocal(whole.sum);
    auto y = powers_[i];
#pragma unroll
    for (float& value : y.values) value *= scale;
    return Access::pack(y);
  }

  Summary summary;

 private:
  static __device__ float max_of(const Bits (&x)[kCount]) {
    Bits most = x[0];
#pragma unroll
    for (int i = 1; i < kCount; ++i) most = Access::max(most, x[i]);
    return fmaxf(Access::largest(most), -FLT_MAX);
  }

  Floats<Access::kSize> powers_[kCount];
};

template <class Access, int kAccesses>
class SoftmaxBackward {
 public:
  static constexpr int kCount = kAccesses;
  static constexpr int kInputs = 2;
  using Summary = float;  ///< sum(y * dy)
  using Bits = typename Access::Bits;

  static __device__ Bits padding() { return {}; }

  __device__ explicit SoftmaxBackward(const Bits (&y_and_dy)[kInputs][kCount], Summary /*whole*/ = 0)
      : y_(y_and_dy[0]), dy_(y_and_dy[1]) {
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const auto y = Access::unpack(y_[i]);
      const auto dy = Access::unpack(dy_[i]);
#pragma unroll
      for (int j = 0; j < Access::kSize; ++j) sums[j % 2] += y[j] * dy[j];
    }
    summary = sums[0] + sums[1];
  }

  __device__ Bits result(int i, Summary whole) const {
    auto dx = Access::unpack(y_[i]);
    const auto dy = Access::unpack(dy_[i]);
#pragma unroll
    for (int j = 0; j < Access::kSize; ++j) dx[j] *= dy[j] - whole;
    return Access::pack(dx);
  }

  Summary summary;

 private:
  const Bits (&y_)[kCount];
  const Bits (&dy_)[kCount];
};

}  // namespace kernelmark::detail
