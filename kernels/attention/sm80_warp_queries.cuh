// A warp's 16 queries: how they pass through shared memory into the registers of an MMA's first operand.
//
// An FP8 cache is widened to fp16 in registers, which is exact. One ldmatrix then gives a lane four neighbouring
// columns of each 16, where an MMA expects two and two. An MMA does not care which column lies where as long as both
// operands agree, so the queries are loaded in that order.
#pragma once

#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm80_kv_tile.cuh"

namespace kernelmark::detail {

/// In shared memory: the columns of a slice, and under MLA then those of its rope part.
template <class Slice>
struct alignas(128) StagedQueries {
  using T = typename Slice::T;
  static constexpr int kCols = Slice::kDim + Slice::kRopeDim;

  T rows[kWarpQueries][kCols + 8];  // Padded against bank conflicts.

  /// Copies `count` rows from `query_of(row)` with cp.async. `warp` is one of `warps` that share them. Many blocks read
  /// the same queries, so each request is for whole lines.
  template <class QueryOf>
  __device__ void copy(const AttentionParams& p, int count, const QueryOf& query_of, int slice, int warp = 0,
                       int warps = 1) {
#pragma unroll 1
    for (int row = 4 * warp + threadIdx.x % kWarpSize / 8; row < count; row += 4 * warps) {
      const T* query = query_of(row);
#pragma unroll
      for (int first = 0; first < kCols; first += 64) {
        const int own = first + threadIdx.x % 8 * 8;
        const bool is_latent = Slice::kLatent && first < Slice::kDim;
        const int col = is_latent ? slice * Slice::kDim + own : Slice::first_key_col(p, slice) + own % Slice::kDim;
        if (own < kCols)
          copy_any_vector(ptx::shared_address(&rows[row][own]), query + col, col < (is_latent ? p.v.dim : p.k.dim),
                          p.aligned);
      }
    }
  }
};

template <class Slice>
class WarpQueries {
  using T = typename Slice::T;
  static constexpr int kFragments = StagedQueries<Slice>::kCols / 16;

 public:
  /// Rows from `count` on repeat the last one.
  __device__ WarpQueries(const StagedQueries<Slice>& staged, int count) {
    const auto row = [&](int wanted) { return staged.rows[min(wanted, count - 1)]; };
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      if constexpr (Slice::kFp8) {
        const auto four = [&](int half) {
          return *reinterpret_cast<const uint2*>(row(lane / 4 + 8 * half) + 16 * i + lane % 4 * 4);
        };
        fragments[i] = {four(0).x, four(1).x, four(0).y, four(1).y};
      } else {
        fragments[i] = ptx::ldmatrix(ptx::shared_address(row(lane % 16) + 16 * i + lane / 16 * 8));
      }
    }
    if constexpr (!std::is_same_v<T, typename Slice::Operand>) scale = {fit_into_fp16(0), fit_into_fp16(1)};
  }

  uint4 fragments[kFragments];
  float2 scale{1, 1};  ///< That the scores of the lane's upper and lower row must be multiplied by.

 private:
  /// Word `i` of those that this lane has of its upper or lower query.
  __device__ std::uint32_t& word(int half, int i) { return (&fragments[i / 2].x)[i % 2 * 2 + half]; }

  /// Makes fp16 of a bf16 query, scaled by a power of 2 so that its largest element is near 2^14. That is exact for all
  /// elements down to 2^-31 of the largest. Returns the factor that undoes it.
  __device__ __forceinline__ float fit_into_fp16(int half) {
    constexpr std::uint32_t kMagnitudes = 0x7fff7fff;
    std::uint32_t peaks = 0;
#pragma unroll
    for (int i = 0; i < 2 * kFragments; ++i) peaks = Word<T>::max(peaks, word(half, i) & kMagnitudes);
    float pair[2];
    Word<T>::unpack(peaks, pair);
    const int exponent = max((__float_as_int(max_of_lanes<4>(fmaxf(pair[0], pair[1]))) >> 23) - 14, 1);
    const float factor = __int_as_float((254 - exponent) << 23);
#pragma unroll
    for (int i = 0; i < 2 * kFragments; ++i) {
      Word<T>::unpack(word(half, i), pair);
      const float scaled[] = {pair[0] * factor, pair[1] * factor};
      word(half, i) = Word<__half>::pack(scaled);
    }
    return __int_as_float(exponent << 23);
  }
};

}  // namespace kernelmark::detail
