#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/attention.h"
#include "kernels/attention/decode_config.h"
#include "kernels/common/device_traits.h"
#include "kernels/common/divisor.h"

namespace kernelmark::detail {

/// Attention as the kernels see it.
struct AttentionParams {
  const std::int32_t* lengths;
  const std::int32_t* page_table;
  std::uint32_t page_table_stride;
  int context;
  Divisor page_size;
  Divisor group;  ///< Query heads to a KV head.
  const void* k;
  const void* v;
  std::int64_t page_stride;
  std::int64_t head_stride;
  std::uint32_t slot_stride;
  std::uint32_t q_stride;
  const void* q;
  const std::int32_t* q_starts;
  void* y;
  std::uint32_t y_stride;
  int batch;
  int q_heads;
  float scale_log2;  ///< Turns a score into a power of 2.
  bool pdl;
};

AttentionParams attention_params(const AttentionArgs& args);

/// Whether every row of q, k, v and y starts on a multiple of 16 bytes.
bool rows_aligned(const AttentionArgs& args);

/// Whether the TMA can reach the operands.
bool suits_sm90_prefill(const AttentionArgs& args, const DeviceTraits& device);

// Each takes valid arguments, and `options.pdl` only on Hopper.
cudaError_t launch_decode(const AttentionArgs& args, const SplitDecode& config, const DeviceTraits& device,
                          cudaStream_t stream);
cudaError_t launch_sm80_prefill(const AttentionArgs& args, cudaStream_t stream);
cudaError_t launch_sm90_prefill(const AttentionArgs& args, const DeviceTraits& device, cudaStream_t stream);

}  // namespace kernelmark::detail
