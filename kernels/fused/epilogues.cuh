// What a fused GEMM does with its sums. An epilogue says which two rows of W make a pair. Then, for one token and pair:
//
//   guess   loads what is constant, or what load() will confirm. It may come before a dependent launch's wait
//   load    after the wait, beside x: all else that it needs
//   store   with the pair's two sums
//
// While weights stream, a load takes over a microsecond, so none should wait for another.
#pragma once

#include <cuda_fp8.h>

#include "kernelmark/fused.h"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/gemm/epilogue/gated_activation.cuh"

namespace kernelmark::detail {

/// y = activation(sums) + residual. A pair is a gate and its up, or else two neighbours.
struct ResidualEpilogue {
  template <class T>
  struct Loaded {
    T residuals[2];
  };

  const void* residual;
  void* y;
  std::uint32_t residual_stride;
  std::uint32_t y_stride;
  std::uint32_t n;
  GatedActivation activation;
  bool gated;

  [[nodiscard]] __device__ unsigned col(unsigned pair, int side) const { return gated ? pair : 2 * pair + side; }
  [[nodiscard]] __device__ bool is_stored(unsigned pair, int side) const {
    return col(pair, side) < n && !(gated && side == 1);
  }
  [[nodiscard]] __device__ unsigned row_of_w(unsigned pair, int side) const {
    return min(col(pair, side), n - 1) + (gated ? side * n : 0);
  }

  template <class T>
  __device__ void guess(Loaded<T>& /*loaded*/, unsigned /*token*/, unsigned /*pair*/) const {}

  template <class T>
  __device__ void load(Loaded<T>& loaded, unsigned token, unsigned pair) const {
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (residual != nullptr && is_stored(pair, side))
        loaded.residuals[side] = row_of(static_cast<const T*>(residual), token, residual_stride)[col(pair, side)];
    }
  }

  template <class T>
  __device__ void store(const Loaded<T>& loaded, unsigned token, unsigned pair, float2 sums) const {
    const float results[] = {gated ? activation(sums.x, sums.y) : sums.x, sums.y};
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      if (is_stored(pair, side)) {
        row_of(static_cast<T*>(y), token, y_stride)[col(pair, side)] =
            static_cast<T>(results[side] + static_cast<float>(loaded.residuals[side]));
      }
    }
  }
};

/// RoPE and the write to the KV cache. A pair is the two dimensions that one angle turns.
struct RopeCacheEpilogue {
  template <class T>
  struct Loaded {
    int slot;
    unsigned position;
    unsigned guessed_position;  ///< That the angles are of.
    float cos;
    float sin;
  };

  struct Part {
    void* out;
    CacheStrides strides;
    const float* fp8_scale;
    unsigned first_head;
  };

  Part parts[3];  ///< q, k and v.
  const std::int32_t* positions;
  const float* cos_sin;
  const std::int32_t* slots;
  std::uint32_t table_rows;
  std::uint32_t pairs;
  std::uint32_t angles;  ///< Of a head.
  Divisor pairs_per_head;
  Divisor page_size;
  bool neox;

  [[nodiscard]] __device__ unsigned head(unsigned pair) const { return pairs_per_head.quotient(min(pair, pairs - 1)); }
  [[nodiscard]] __device__ unsigned angle(unsigned pair) const { return pairs_per_head.divide(pair).remainder; }
  [[nodiscard]] __device__ bool is_turned(unsigned pair) const {
    return angle(pair) < angles && head(pair) < parts[2].first_head;
  }
  [[nodiscard]] __device__ unsigned dimension(unsigned pair, int side) const {
    return neox && angle(pair) < angles ? angle(pair) + side * angles : 2 * angle(pair) + side;
  }
  [[nodiscard]] __device__ unsigned row_of_w(unsigned pair, int side) const {
    return head(pair) * 2 * pairs_per_head.value() + dimension(pair, side);
  }

  /// The angles of the position that is there by now, which is nearly always the final one.
  template <class T>
  __device__ void guess(Loaded<T>& loaded, unsigned token, unsigned pair) const {
    if (angles > 0) load_angles(loaded, __ldcg(positions + token), pair);
  }

  template <class T>
  __device__ void load(Loaded<T>& loaded, unsigned token, unsigned /*pair*/) const {
    if (angles > 0) loaded.position = __ldcg(positions + token);
    loaded.slot = ptx::load_now(slots + token);
  }

  template <class T>
  __device__ void load_angles(Loaded<T>& loaded, unsigned position, unsigned pair) const {
    loaded.guessed_position = position;
    loaded.cos = loaded.sin = NAN;
    if (position >= table_rows || !is_turned(pair)) return;
    const float* own = row_of(cos_sin, position, 2 * angles) + angle(pair);
    loaded.cos = ptx::load_now(own);
    loaded.sin = ptx::load_now(own + angles);
  }

  template <class T>
  __device__ void store(Loaded<T>& loaded, unsigned token, unsigned pair, float2 sums) const {
    if (loaded.position != loaded.guessed_position) load_angles(loaded, loaded.position, pair);
    const int which = int{head(pair) >= parts[1].first_head} + int{head(pair) >= parts[2].first_head};
    const int slot = which == 0 ? static_cast<int>(token) : loaded.slot;
    if (pair >= pairs || slot < 0) return;
    if (is_turned(pair)) sums = {sums.x * loaded.cos - sums.y * loaded.sin, sums.y * loaded.cos + sums.x * loaded.sin};
    const Part& part = parts[which];
    const unsigned page = which == 0 ? 0 : page_size.quotient(slot);
    const std::int64_t first = page * part.strides.page + (head(pair) - part.first_head) * part.strides.head +
                               (slot - page * page_size.value()) * part.strides.slot;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const float result = side == 0 ? sums.x : sums.y;
      const std::int64_t at = first + dimension(pair, side);
      if (part.fp8_scale == nullptr) {
        static_cast<T*>(part.out)[at] = static_cast<T>(result);
      } else {
        static_cast<std::uint8_t*>(part.out)[at] =
            __nv_cvt_float_to_fp8(result * __frcp_rn(*part.fp8_scale), __NV_SATFINITE, __NV_E4M3);
      }
    }
  }
};

}  // namespace kernelmark::detail
