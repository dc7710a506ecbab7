// ScaleAndBias for a warp's 16 x kN accumulators, as an MMA leaves them.
#pragma once

#include "kernels/gemm/epilogue/scale_and_bias.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

/// Each lane loads the terms of one pair in every 64 columns, and shuffles hand them round.
template <class T, int kN, ScalesLeft kScales>
class TileScaleAndBias {
  using Column = ScaleAndBias<T>;
  template <class Term>
  using Terms = Term[ceil_div(kN, 2 * kWarpSize)][2];

 public:
  __device__ TileScaleAndBias(const GemmParams& p, int group, int first_row, int first_col)
      : p_(p), group_(group), first_row_(first_row), first_col_(first_col) {}

  /// Early in the mainloop: fetches what can wait in a few registers or in the L2.
  __device__ void prefetch() {
    const int lane = threadIdx.x % kWarpSize;
    if constexpr (kScales == ScalesLeft::kAll) {
      x_scales_[0] = ptx::load_now(x_scales(p_, first_row_ + lane / 4).first);
      x_scales_[1] = ptx::load_now(x_scales(p_, first_row_ + lane / 4 + 8).first);
      w_scale_ = ptx::load_now(w_scales(p_, 0, group_).first);
    }
    if (!scales_columns() && p_.bias == nullptr) return;
    __syncwarp();  // Keeps that a branch, which is cheaper than what follows under a false predicate.
    if (8 * lane < kN) Column::prefetch(p_, first_col_ + 8 * lane, group_);
  }

  /// At the end of the mainloop, under its last MMAs.
  __device__ void load() {
    if (scales_columns()) load_terms(scales_, p_.scales.w);
    if (kScales == ScalesLeft::kNone && p_.bias != nullptr) load_terms(bias_, p_.bias);
  }

  __device__ void operator()(float (&d)[kN / 2]) {
    scale_rows(d);
    if (scales_columns()) {
#pragma unroll
      for (int col = 0; col < kN; col += 8) {
        const float scale[] = {from_owner(scales_[col / 64][0], col), from_owner(scales_[col / 64][1], col)};
#pragma unroll
        for (int i = 0; i < 4; ++i) d[col / 2 + i] *= scale[i % 2];
      }
    }
    if (p_.bias == nullptr) return;
    if (kScales != ScalesLeft::kNone) load_terms(bias_, p_.bias);  // There are no registers for both at once.
    with_output_type<T>(p_, [&]<class Y>(Y) {
#pragma unroll
      for (int col = 0; col < kN; col += 8) {
        float bias[2];
        Word<Y>::unpack(from_owner(bias_[col / 64][0] | bias_[col / 64][1] << 16, col), bias);
#pragma unroll
        for (int i = 0; i < 4; ++i) d[col / 2 + i] += bias[i % 2];
      }
    });
  }

  /// On the one fragment at column `col` of the tile, which need not be known at compile time. It needs no load().
  __device__ void operator()(int col, float (&d)[4]) const {
    scale_rows(d);
    if (!scales_columns() && p_.bias == nullptr) return;
    const int own = first_col_ + col + threadIdx.x % 4 * 2;
    const Column columns[] = {{p_, own, group_}, {p_, own + 1, group_}};
#pragma unroll
    for (int i = 0; i < 4; ++i) d[i] = columns[i % 2](d[i]);
  }

 private:
  [[nodiscard]] __device__ bool scales_columns() const { return kScales != ScalesLeft::kNone && Column::scales(p_); }

  template <class Term, class Stored>
  __device__ void load_terms(Terms<Term>& terms, const Stored* source) const {
#pragma unroll
    for (int col = 0; col < kN; col += 64) {
#pragma unroll
      for (int i = 0; i < 2; ++i)
        terms[col / 64][i] = source[Column::index(p_, first_col_ + col + threadIdx.x % kWarpSize * 2 + i, group_)];
    }
  }

  /// The term of this lane's columns in the fragment at `col`.
  template <class Term>
  static __device__ Term from_owner(Term own, int col) {
    return __shfl_sync(kWholeWarp, own, col / 2 % kWarpSize + threadIdx.x % 4);
  }

  template <int kCount>
  __device__ void scale_rows(float (&d)[kCount]) const {
#pragma unroll
    for (int i = 0; kScales == ScalesLeft::kAll && i < kCount; ++i) d[i] *= x_scales_[i % 4 / 2] * w_scale_;
  }

  const GemmParams& p_;
  int group_;
  int first_row_;
  int first_col_;
  float x_scales_[2];
  float w_scale_;
  Terms<float> scales_;
  Terms<std::uint32_t> bias_;
};

}  // namespace kernelmark::detail
