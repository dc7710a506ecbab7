#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/attention.h"
#include "kernels/attention/decode_config.h"
#include "kernels/common/device_traits.h"
#include "kernels/common/divisor.h"

namespace kernelmark::detail {

/// The keys or the values of a cache.
struct CacheSide {
  const void* data;
  std::uint64_t page_bytes;
  std::int64_t head_stride;
  std::uint32_t slot_bytes;
  int dim;
};

/// Of one query over a range of keys. Its log-sum-exp (LSE), to base 2, is max + log2(sum).
struct alignas(8) SoftmaxState {
  float max;  ///< Of the scaled scores.
  float sum;  ///< Of 2^(scaled score - max).
};

inline constexpr int kNoWindow = INT32_MAX;

/// Attention as the kernels see it.
struct AttentionParams {
  const std::int32_t* lengths;
  const std::int32_t* page_table;
  std::uint32_t page_table_stride;
  int context;
  Divisor page_size;
  Divisor group;  ///< Query heads to a KV head.
  CacheSide k;
  CacheSide v;
  const void* q;
  const std::int32_t* q_starts;
  void* y;
  std::uint32_t q_stride;
  std::uint32_t y_stride;
  int batch;
  int q_heads;
  int queries;  ///< The most that a sequence has.
  int window;
  float scale_log2;     ///< Turns a score, after its cap, into a power of 2.
  float softcap_scale;  ///< Turns a score into the argument of tanh. 0: no cap.
  const float* sinks;
  const float* k_scale;  ///< Null unless the cache is FP8.
  const float* v_scale;
  float* lse;
  bool all_are_queries;  ///< A prefill of whole sequences.
  bool aligned;          ///< Every row of q, k, v and y starts on a multiple of 16 bytes.
  bool whole_tiles;      ///< Besides, a tile of 16 keys that starts on a multiple of 16 lies within one page.
  bool pdl;
};

AttentionParams attention_params(const AttentionArgs& args);

// Each launch takes valid arguments, and `options.pdl` only on Hopper.

cudaError_t launch_decode(const AttentionArgs& args, const SplitDecode& config, const DeviceTraits& device,
                          cudaStream_t stream);
cudaError_t launch_sm80_prefill(const AttentionArgs& args, cudaStream_t stream);
cudaError_t launch_sm90_prefill(const AttentionArgs& args, const DeviceTraits& device, cudaStream_t stream);

bool suits_sm90_prefill(const AttentionArgs& args, const DeviceTraits& device);

}  // namespace kernelmark::detail
