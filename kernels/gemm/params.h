#pragma once

#include <cstdint>

#include "kernelmark/gemm.h"

namespace kernelmark::detail {

/// The product as the kernels see it. Coordinates and strides fit 32 bits, so that an offset is one multiplication.
struct GemmParams {
  int m;
  int n;
  int k;
  bool pdl;
  bool constant_weights;  ///< Only with `pdl`.
  std::uint32_t x_stride;
  std::uint32_t w_stride;
  const std::uint16_t* x;
  const std::uint16_t* w;
  void* y;
  std::uint32_t y_stride;
};

inline GemmParams gemm_params(const GemmArgs& a) {
  return {.m = static_cast<int>(a.m),
          .n = static_cast<int>(a.n),
          .k = static_cast<int>(a.k),
          .pdl = a.options.pdl,
          .constant_weights = a.options.pdl && a.options.constant_weights,
          .x_stride = static_cast<std::uint32_t>(a.x_stride),
          .w_stride = static_cast<std::uint32_t>(a.w_stride),
          .x = static_cast<const std::uint16_t*>(a.x),
          .w = static_cast<const std::uint16_t*>(a.w),
          .y = a.y,
          .y_stride = static_cast<std::uint32_t>(a.y_stride)};
}

}  // namespace kernelmark::detail
