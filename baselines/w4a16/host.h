// The library's packed layout of 4-bit weights, written and read by plain loops.
#pragma once

#include <cstdint>
#include <vector>

#include "kernelmark/gemm.h"
#include "kernelmark/w4a16.h"

namespace kernelmark::baselines {

/// Takes only arguments that repack_w4() would.
void repack_on_host(const RepackW4Args& args);

/// [matrices x n, k] of the dtype, each weight rounded once.
std::vector<std::uint16_t> unpack_on_host(const W4Shape& shape, const void* packed, std::int64_t matrices = 1);

/// For arguments whose `w` holds dense rows of the dtype.
inline GemmArgs as_16_bit_gemm(const GemmW4a16Args& a) {
  return {a.shape.dtype, a.m,       a.shape.n, a.shape.k,  a.x,       a.x_stride,
          a.w,           a.shape.k, a.y,       a.y_stride, a.options, a.bias};
}

void gemm_w4a16_on_host(const GemmW4a16Args& args);

}  // namespace kernelmark::baselines
