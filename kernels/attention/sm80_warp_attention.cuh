// What a warp does in the kernels that every card has: its 16 queries attend to tiles of keys in shared memory.
#pragma once

#include <cstdint>

#include "kernels/attention/sm80_warp_queries.cuh"
#include "kernels/attention/variants.cuh"

namespace kernelmark::detail {

template <class Slice>
class WarpAttention {
  using T = typename Slice::T;
  using Keys = typename Slice::Keys;
  using Values = typename Slice::Values;
  static constexpr int kDim = Slice::kDim;
  static constexpr int kSteps = kDim / Slice::kStepCols;

 public:
  /// `k_scale` counts only for an FP8 cache.
  __device__ WarpAttention(const StagedQueries<Slice>& staged, int count, float k_scale) : queries_(staged, count) {
    queries_.scale = {queries_.scale.x * k_scale, queries_.scale.y * k_scale};
    // The two registers of an MMA's second operand are then neighbours, for keys and for values.
    const unsigned lane = threadIdx.x % kWarpSize;
    const unsigned key = lane % 8 + lane / 16 * 8;
    key_ = ptx::pinned((Slice::kLatent ? 0 : Values::kBytes) + Values::offset(key, lane / 8 % 2));
    rope_ = Values::kBytes + Keys::offset(key, lane / 8 % 2);
    value_ = ptx::pinned(Values::offset(lane % 16, lane / 16));
  }

  /// S = Q K^T over this slice.
  template <int kCount>
  __device__ void score(std::uint32_t tiles, float (&scores)[kCount]) const {
    // Each MMA of a chain waits for the one before, so a lone tile has two chains for each sum.
    constexpr int kChains = kCount == 8 && kDim == SplitDecode::kSliceCols ? 2 : 1;
    float sums[kChains][kCount] = {};
#pragma unroll
    for (int step = 0; step < kSteps + Slice::kLatent; ++step) {
#pragma unroll
      for (int i = 0; i < kCount / 8; ++i) {
        const std::uint32_t keys = step < kSteps ? Values::moved(tiles + key_, 0, 2 * step) : tiles + rope_;
        add_scores(sums[step % kChains] + 8 * i, step, ptx::ldmatrix(keys + i * Slice::kTileBytes));
      }
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) scores[i] = kChains == 1 ? sums[0][i] : sums[0][i] + sums[kChains - 1][i];
    if constexpr (Slice::kFp8) rescale(scores, queries_.scale);
  }

  /// The softmax's step, and O += P V.
  template <int kCount>
  __device__ void accumulate(std::uint32_t tiles, const float (&scores)[kCount], float scale_log2) {
    uint4 weights[kCount / 8];
    softmax.weigh_lazily<typename Slice::Operand>(scores, weights, scale_log2,
                                                  [&](float2 factor) { rescale(out_, factor); });
#pragma unroll
    for (int i = 0; i < kCount / 8; ++i) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        const uint4 v = ptx::ldmatrix_trans(Values::moved(tiles + value_, 0, 2 * step) + i * Slice::kTileBytes);
        if constexpr (Slice::kFp8) {
          add_fp8_values(out_ + 16 * step, weights[i], v.x, v.y);
          add_fp8_values(out_ + 16 * step + 8, weights[i], v.z, v.w);
        } else {
          ptx::mma<T>(out_ + 8 * step, weights[i], v.x, v.y);
          ptx::mma<T>(out_ + 8 * step + 4, weights[i], v.z, v.w);
        }
      }
    }
  }

  /// Calls `visit(col, sums)` for each two neighbouring columns that this lane has of its upper or lower row.
  template <class Visit>
  __device__ void for_each_pair(int half, const Visit& visit) const {
#pragma unroll
    for (int col = 0; col < kDim; col += 16) {
      const float* sums = out_ + col / 2 + 2 * half;
      if constexpr (Slice::kFp8) {
        visit(col + threadIdx.x % 4 * 4, float2{sums[0], sums[4]});
        visit(col + threadIdx.x % 4 * 4 + 2, float2{sums[1], sums[5]});
      } else {
        visit(col + threadIdx.x % 4 * 2, float2{sums[0], sums[1]});
        visit(col + threadIdx.x % 4 * 2 + 8, float2{sums[4], sums[5]});
      }
    }
  }

  OnlineSoftmax softmax;

 private:
  __device__ void add_scores(float* sums, int step, const uint4& k) const {
    if constexpr (Slice::kFp8) {
      mma_fp8(sums, queries_.fragments[2 * step], k.x);
      mma_fp8(sums + 4, queries_.fragments[2 * step], k.z);
      mma_fp8(sums, queries_.fragments[2 * step + 1], k.y);
      mma_fp8(sums + 4, queries_.fragments[2 * step + 1], k.w);
    } else {
      ptx::mma<T>(sums, queries_.fragments[step], k.x, k.y);
      ptx::mma<T>(sums + 4, queries_.fragments[step], k.z, k.w);
    }
  }

  static __device__ void mma_fp8(float* sums, const uint4& a, std::uint32_t four) {
    const uint2 wide = widen_four(four);
    ptx::mma<__half>(sums, a, wide.x, wide.y);
  }

  /// Each word holds two columns of two keys. The even columns go to the first four sums, and the odd to the next.
  static __device__ void add_fp8_values(float* sums, const uint4& weights, std::uint32_t early, std::uint32_t late) {
    mma_fp8(sums, weights, __byte_perm(early, late, 0x6420));
    mma_fp8(sums + 4, weights, __byte_perm(early, late, 0x7531));
  }

  WarpQueries<Slice> queries_;
  // This lane's rows for ldmatrix, within a tile.
  std::uint32_t key_;
  std::uint32_t rope_;
  std::uint32_t value_;
  float out_[kDim / 2] = {};
};

}  // namespace kernelmark::detail
