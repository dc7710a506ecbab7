#pragma once

#include <type_traits>

#include "kernels/gemm/mainloop/sm90_mainloop_16_bit.cuh"
#include "kernels/gemm/mainloop/sm90_mainloop_fp8.cuh"

namespace kernelmark::detail {

/// `kBlockScales` is for e4m3 alone.
template <class T, bool kBlockScales, int kM, int kN, RowSource kSource = RowSource::kDense>
using MainloopFor =
    std::conditional_t<kIsE4m3<T>, MainloopFp8<kM, kN, kBlockScales, kSource>, Mainloop16Bit<T, kM, kN, kSource>>;

}  // namespace kernelmark::detail
