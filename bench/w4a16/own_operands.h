// What implementations run on in place of a checkpoint's 4-bit tensors. Each takes the place of `qweight`.
#pragma once

#include "bench/w4a16/tensors.h"

namespace kernelmark::bench {

/// As repack_w4() leaves each matrix.
std::vector<Operand> repacked(const W4Tensors& tensors);

/// [n, k] of the dtype: what a user has without quantizing.
std::vector<Operand> dequantized(const W4Tensors& tensors);

}  // namespace kernelmark::bench
