#pragma once

#include <cstdint>

#include "kernelmark/fp8.h"
#include "kernelmark/gemm.h"

namespace kernelmark::detail {

inline GemmArgs unscaled(const GemmFp8Args& a) {
  return {a.dtype, a.m, a.n, a.k, a.x, a.x_stride, a.w, a.w_stride, a.y, a.y_stride, a.options, a.bias};
}

/// The arguments of gemm or of gemm_fp8. Tiles are sized in bytes along K, so one set of kernels and rules serves both.
struct GemmProblem : GemmArgs {
  bool fp8 = false;  ///< Then `dtype` is y's alone.
  Scaling scaling = Scaling::kTensor;
  const float* x_scale = nullptr;
  const float* w_scale = nullptr;
  std::int64_t w_scale_stride = 0;

  GemmProblem(const GemmArgs& a) : GemmArgs(a) {}

  GemmProblem(const GemmFp8Args& a)
      : GemmArgs(unscaled(a)),
        fp8(true),
        scaling(a.scaling),
        x_scale(a.x_scale),
        w_scale(a.w_scale),
        w_scale_stride(a.w_scale_stride != 0 ? a.w_scale_stride : weight_scale_stride(a.k)) {}

  [[nodiscard]] bool has_block_scales() const { return scaling == Scaling::kBlock; }
  [[nodiscard]] int operand_bytes() const { return fp8 ? 1 : 2; }
  [[nodiscard]] std::int64_t k_bytes() const { return k * operand_bytes(); }
};

}  // namespace kernelmark::detail
