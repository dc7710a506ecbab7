// A gated delta net's decode step: a convolution, the delta rule, and a gated norm.
//
// A sequence's states lie in pools, at its entry of `slots`. No two sequences share a slot. A negative one pads the
// batch: that row's output is zeros, and no state changes. Strides count elements, so that each input can be a slice of
// a projection's output. Every pointer is on the device.
//
// The ops work in fp32, and give the same bits for the same arguments on the same card. They allocate nothing, never
// synchronise, need no workspace and can be captured in a graph. With an empty output nothing is launched. A size out
// of range, a short stride and a null or misaligned pointer give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

inline constexpr std::int64_t kMaxConvChannels = 1 << 22;
inline constexpr std::int64_t kMaxDeltaDim = 512;  ///< Of q and k.
inline constexpr std::int64_t kMaxGatedNormHeads = 1 << 16;

/// For each channel, y = silu(weight . window), where the window is the state and then x. The state then drops its
/// oldest token, and takes x.
struct CausalConv1dArgs {
  DType dtype = DType::kBf16;
  std::int64_t batch = 0;
  std::int64_t channels = 0;
  std::int64_t width = 4;
  const void* x = nullptr;  ///< [batch, channels]
  std::int64_t x_stride = 0;
  const void* weight = nullptr;         ///< [channels, width]
  void* state = nullptr;                ///< [slots, width - 1, channels], the oldest token first.
  const std::int32_t* slots = nullptr;  ///< [batch]
  void* y = nullptr;                    ///< [batch, channels]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

cudaError_t causal_conv1d_decode(const CausalConv1dArgs& args, cudaStream_t stream);

/// For each value head, with the q and k of key head `head / (v_heads / k_heads)`:
///
///   q = q / sqrt(|q|^2 + eps) / sqrt(dim)        k = k / sqrt(|k|^2 + eps)
///   S = S * exp(-e^a_log * softplus(a + dt_bias))
///   S = S + k (v - k^T S) * sigmoid(b)
///   y = q^T S
struct GatedDeltaArgs {
  DType dtype = DType::kBf16;
  std::int64_t batch = 0;
  std::int64_t k_heads = 0;
  std::int64_t v_heads = 0;  ///< A multiple of `k_heads`.
  std::int64_t dim = 0;
  std::int64_t v_dim = 0;
  const void* q = nullptr;  ///< [batch, k_heads, dim]
  std::int64_t q_stride = 0;
  const void* k = nullptr;  ///< [batch, k_heads, dim]
  std::int64_t k_stride = 0;
  const void* v = nullptr;  ///< [batch, v_heads, v_dim]
  std::int64_t v_stride = 0;
  const void* a = nullptr;  ///< [batch, v_heads]
  std::int64_t a_stride = 0;
  const void* b = nullptr;  ///< [batch, v_heads]
  std::int64_t b_stride = 0;
  const float* a_log = nullptr;         ///< [v_heads]
  const float* dt_bias = nullptr;       ///< [v_heads]
  float* state = nullptr;               ///< [slots, v_heads, dim, v_dim]
  const std::int32_t* slots = nullptr;  ///< [batch]
  void* y = nullptr;                    ///< [batch, v_heads, v_dim]
  std::int64_t y_stride = 0;
  float eps = 1e-6F;
  LaunchOptions options{};
};

cudaError_t gated_delta_decode(const GatedDeltaArgs& args, cudaStream_t stream);

/// For each head, y = x / sqrt(mean(x^2) + eps) * weight * silu(gate).
struct GatedNormArgs {
  DType dtype = DType::kBf16;
  std::int64_t tokens = 0;
  std::int64_t heads = 0;
  std::int64_t dim = 0;
  const void* x = nullptr;  ///< [tokens, heads, dim], as are `gate` and `y`.
  std::int64_t x_stride = 0;
  const void* gate = nullptr;
  std::int64_t gate_stride = 0;
  const void* weight = nullptr;  ///< [dim]
  void* y = nullptr;
  std::int64_t y_stride = 0;
  float eps = 1e-6F;
  LaunchOptions options{};
};

cudaError_t gated_norm(const GatedNormArgs& args, cudaStream_t stream);

}  // namespace kernelmark
