// The epilogue of a GEMM with swapped operands, whose MMAs leave y transposed.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/w4a16/config.h"

namespace kernelmark::detail {

/// What turns a lane's sums of one tile of w into results: for its upper and its lower row, a bias and MXFP4's factor.
template <class Kind>
class RowTerms {
 public:
  /// `group` counts matrices that lie one after another.
  __device__ RowTerms(const W4Params& p, int first_row, int group = 0) {
    const auto* const biases = reinterpret_cast<const typename Kind::T*>(p.gemm.bias);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = min(first_row + PackedLayout::row_of(threadIdx.x % kWarpSize / 4 + 8 * half), p.gemm.n - 1);
      bias_[half] = biases != nullptr ? row_of(biases, group, p.gemm.n)[row] : typename Kind::T{};
      factor_[half] = Kind::kFp4 ? factors(p, group)[row] : 1;
    }
  }

  /// The epilogue would otherwise wait for DRAM.
  static __device__ void prefetch(const W4Params& p, int first_row, int group = 0) {
    if (first_row >= p.gemm.n) return;
    if (p.gemm.bias != nullptr) ptx::prefetch_to_l2(row_of(p.gemm.bias, group, p.gemm.n) + first_row);
    if (Kind::kFp4) ptx::prefetch_to_l2(factors(p, group) + first_row);
  }

  [[nodiscard]] __device__ Floats<4> applied_to(const float* sums) const {
    Floats<4> results;
#pragma unroll
    for (int i = 0; i < 4; ++i) results.values[i] = sums[i] * factor_[i / 2] + static_cast<float>(bias_[i / 2]);
    return results;
  }

 private:
  static __device__ const float* factors(const W4Params& p, int group) {
    return reinterpret_cast<const float*>(p.matrix(group) + p.layout.factors_offset);
  }

  typename Kind::T bias_[2];
  float factor_[2];
};

/// By a warp: the results of one MMA, which are 16 columns of 8 rows of y. Lane l names the row of the MMA's token l /
/// 4, or a negative one to drop it.
template <class T>
__device__ __forceinline__ void store_transposed(const GemmParams& p, int row, int first_col, int cols,
                                                 const Floats<4>& results) {
  const uint2 four{ptx::movmatrix_trans(Word<T>::pack(results.values)),
                   ptx::movmatrix_trans(Word<T>::pack(results.values + 2))};
  if (row < 0) return;
  const int col = first_col + threadIdx.x % 4 * 4;
  std::uint16_t* y = row_of(static_cast<std::uint16_t*>(p.y), row, p.y_stride) + col;
  if (col + 4 <= cols && reinterpret_cast<std::uintptr_t>(y) % sizeof(uint2) == 0) {
    *reinterpret_cast<uint2*>(y) = four;
  } else {
#pragma unroll 1
    for (int i = 0; i < min(cols - col, 4); ++i) y[i] = bit_cast<std::uint64_t>(four) >> 16 * i;
  }
}

/// Of a dense GEMM: by a warp, for the 16 columns of y that are one tile of w.
template <class Kind>
class TransposedStore {
 public:
  __device__ TransposedStore(const W4Params& p, int first_col)
      : p_(p.gemm), first_col_(first_col), terms_(p, first_col) {}

  __device__ void operator()(int first_token, const float* sums) const {
    const int token = first_token + threadIdx.x % kWarpSize / 4;
    store_transposed<typename Kind::T>(p_, token < p_.m ? token : -1, first_col_, p_.n, terms_.applied_to(sums));
  }

 private:
  const GemmParams& p_;
  int first_col_;
  RowTerms<Kind> terms_;
};

}  // namespace kernelmark::detail
