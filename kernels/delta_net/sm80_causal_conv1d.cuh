// One token of a depthwise causal convolution. A thread takes one access of a sequence's channels, and shifts their
// window by a token. There is no shared memory.
#pragma once

#include <cstdint>

#include "kernelmark/delta_net.h"
#include "kernels/common/access.cuh"
#include "kernels/common/activations.cuh"

namespace kernelmark::detail {

/// Of every published model. Its taps are all in flight at once.
inline constexpr int kUsualConvWidth = 4;

/// The grid is [sequence, accesses].
template <class T>
__global__ void causal_conv1d_vectors(const CausalConv1dArgs a) {
  using Access = VectorAccess<T>;
  constexpr int kWidth = kUsualConvWidth;
  const std::int64_t channel = (std::int64_t{blockIdx.y} * blockDim.x + threadIdx.x) * Access::kSize;
  if (channel >= a.channels) return;

  // Load. The weights of a thread's channels are `kWidth` vectors in a row.
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  const int slot = ptx::load_now(a.slots + blockIdx.x);
  uint4 weights[kWidth];
  uint4 window[kWidth] = {};
#pragma unroll
  for (int i = 0; i < kWidth; ++i)
    weights[i] = reinterpret_cast<const uint4*>(static_cast<const T*>(a.weight) + channel * kWidth)[i];
  window[kWidth - 1] = *reinterpret_cast<const uint4*>(static_cast<const T*>(a.x) + blockIdx.x * a.x_stride + channel);
  const auto state = [&](int tap) {
    return reinterpret_cast<uint4*>(static_cast<T*>(a.state) + (std::int64_t{slot} * (kWidth - 1) + tap) * a.channels +
                                    channel);
  };
#pragma unroll
  for (int tap = 0; tap < kWidth - 1; ++tap) ptx::load_if(slot >= 0, window[tap], state(tap));

    // Shift, multiply and store.
#pragma unroll
  for (int tap = 0; tap < kWidth - 1; ++tap) ptx::store_if(slot >= 0, state(tap), window[tap + 1]);
  Floats<Access::kSize> y{};
#pragma unroll
  for (int i = 0; i < Access::kSize * kWidth; ++i) {
    y[i / kWidth] +=
        Access::unpack(weights[i / Access::kSize])[i % Access::kSize] * Access::unpack(window[i % kWidth])[i / kWidth];
  }
#pragma unroll
  for (float& value : y.values) value = slot >= 0 ? silu(value) : 0;
  *reinterpret_cast<uint4*>(static_cast<T*>(a.y) + blockIdx.x * a.y_stride + channel) = Access::pack(y);
}

/// For any width and alignment.
template <class T>
__global__ void causal_conv1d_elements(const CausalConv1dArgs a) {
  const std::int64_t channel = std::int64_t{blockIdx.y} * blockDim.x + threadIdx.x;
  if (channel >= a.channels) return;
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  const int slot = a.slots[blockIdx.x];
  float sum = 0;
  T newer = static_cast<const T*>(a.x)[blockIdx.x * a.x_stride + channel];
  for (std::int64_t tap = a.width - 1; tap >= 0 && slot >= 0; --tap) {
    sum += static_cast<float>(static_cast<const T*>(a.weight)[channel * a.width + tap]) * static_cast<float>(newer);
    if (tap == 0) break;
    T& kept = static_cast<T*>(a.state)[(slot * (a.width - 1) + tap - 1) * a.channels + channel];
    const T older = kept;
    kept = newer;
    newer = older;
  }
  static_cast<T*>(a.y)[blockIdx.x * a.y_stride + channel] = silu(sum);
}

}  // namespace kernelmark::detail
