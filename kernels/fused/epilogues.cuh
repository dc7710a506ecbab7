// What the fused GEMM does with its sums. An epilogue says which two rows of W make a pair. Then, for one output:
//
//   prefetch   before the wait, in one warp of the grid, if the weights are constant
//   peek       just after the wait: one word, which nothing waits for before the norm's loads are on their way
//   load       all that it needs, given that word, into shared memory
//   store      with the sums of its own row and of the pair's other
//
// An SM's loads return in order, behind all its weights in flight, so each dependent load costs microseconds.
#pragma once

#include <cuda_fp8.h>

#include "kernelmark/fused.h"
#include "kernels/common/divisor.h"
#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/epilogue/gated_activation.cuh"

namespace kernelmark::detail {

struct PairedRow {
  unsigned pair;
  bool is_second;
};

/// y = activation(sums) + residual. A pair is a gate and its up, or else two neighbours.
struct ResidualEpilogue {
  struct Loaded {
    float residual;
  };

  const void* residual;
  void* y;
  std::uint32_t residual_stride;
  std::uint32_t y_stride;
  std::uint32_t n;
  GatedActivation activation;
  bool gated;

  [[nodiscard]] __device__ unsigned col(PairedRow r) const { return gated ? r.pair : 2 * r.pair + r.is_second; }
  [[nodiscard]] __device__ bool is_stored(PairedRow r) const { return col(r) < n && !(gated && r.is_second); }
  [[nodiscard]] __device__ unsigned row_of_w(PairedRow r) const {
    return min(col(r), n - 1) + (gated && r.is_second ? n : 0);
  }

  __device__ void prefetch(unsigned /*token*/) const {}

  template <class T>
  [[nodiscard]] __device__ T peek(unsigned token, PairedRow r) const {
    return residual != nullptr && is_stored(r) ? row_of(static_cast<const T*>(residual), token, residual_stride)[col(r)]
                                               : T{};
  }

  template <class T>
  __device__ void load(Loaded& loaded, T peeked, unsigned /*token*/, PairedRow /*r*/) const {
    loaded.residual = static_cast<float>(peeked);
  }

  template <class T>
  __device__ void store(const Loaded& loaded, unsigned token, PairedRow r, float own, float other) const {
    const float result = (gated ? activation(own, other) : own) + loaded.residual;
    if (is_stored(r)) row_of(static_cast<T*>(y), token, y_stride)[col(r)] = static_cast<T>(result);
  }
};

/// RoPE and the write to the KV cache. A pair is the two dimensions that one angle turns.
struct RopeCacheEpilogue {
  struct Loaded {
    int slot;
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

  [[nodiscard]] __device__ unsigned head(PairedRow r) const { return pairs_per_head.quotient(min(r.pair, pairs - 1)); }
  [[nodiscard]] __device__ unsigned angle(PairedRow r) const { return pairs_per_head.divide(r.pair).remainder; }
  [[nodiscard]] __device__ bool is_turned(PairedRow r) const {
    return angle(r) < angles && head(r) < parts[2].first_head;
  }
  [[nodiscard]] __device__ unsigned dimension(PairedRow r) const {
    return neox && angle(r) < angles ? angle(r) + r.is_second * angles : 2 * angle(r) + r.is_second;
  }
  [[nodiscard]] __device__ unsigned row_of_w(PairedRow r) const {
    return head(r) * 2 * pairs_per_head.value() + dimension(r);
  }

  /// The angles of the position that is there by now, which is nearly always the final one.
  __device__ void prefetch(unsigned token) const {
    ptx::prefetch_to_l2(slots + token);
    const unsigned position = angles > 0 ? __ldcg(positions + token) : table_rows;
    if (position < table_rows && 4 * threadIdx.x < angles)
      ptx::prefetch_to_l2(row_of(cos_sin, position, 2 * angles) + 8 * threadIdx.x);
  }

  template <class T>
  [[nodiscard]] __device__ unsigned peek(unsigned token, PairedRow r) const {
    return is_turned(r) ? __ldcg(positions + token) : table_rows;
  }

  __device__ void load(Loaded& loaded, unsigned position, unsigned token, PairedRow r) const {
    ptx::cp_async_word(ptx::shared_address(&loaded.slot), slots + token);
    if (position < table_rows) {
      const float* own = row_of(cos_sin, position, 2 * angles) + angle(r);
      ptx::cp_async_word(ptx::shared_address(&loaded.cos), own);
      ptx::cp_async_word(ptx::shared_address(&loaded.sin), own + angles);
    } else {
      loaded.cos = loaded.sin = NAN;
    }
    ptx::cp_async_commit();
  }

  template <class T>
  __device__ void store(const Loaded& loaded, unsigned token, PairedRow r, float own, float other) const {
    ptx::cp_async_wait<0>();
    const int which = int{head(r) >= parts[1].first_head} + int{head(r) >= parts[2].first_head};
    const int slot = which == 0 ? static_cast<int>(token) : loaded.slot;
    if (r.pair >= pairs || slot < 0) return;
    const float result = is_turned(r) ? own * loaded.cos + (r.is_second ? other : -other) * loaded.sin : own;
    const Part& part = parts[which];
    const unsigned page = which == 0 ? 0 : page_size.quotient(slot);
    const std::int64_t at = page * part.strides.page + (head(r) - part.first_head) * part.strides.head +
                            (slot - page * page_size.value()) * part.strides.slot + dimension(r);
    if (part.fp8_scale == nullptr) {
      static_cast<T*>(part.out)[at] = static_cast<T>(result);
    } else {
      static_cast<std::uint8_t*>(part.out)[at] =
          __nv_cvt_float_to_fp8(result * __frcp_rn(*part.fp8_scale), __NV_SATFINITE, __NV_E4M3);
    }
  }
};

}  // namespace kernelmark::detail
