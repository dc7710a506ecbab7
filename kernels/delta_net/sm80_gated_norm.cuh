// RMSNorm of each head, times the SiLU of a gate. Half a warp takes a head, and holds its first 16 accesses in
// registers: all of a head of 128 in 16 bits. It reads the rest twice. There is no shared memory.
#pragma once

#include <cstdint>

#include "kernelmark/delta_net.h"
#include "kernels/common/access.cuh"
#include "kernels/common/activations.cuh"

namespace kernelmark::detail {

inline constexpr int kGatedNormLanes = 16;

/// The grid is [token, heads].
template <class Access>
__global__ void gated_norm_heads(const GatedNormArgs a) {
  using T = typename Access::Element;
  using Bits = typename Access::Bits;
  const std::int64_t head = (blockIdx.y * blockDim.x + threadIdx.x) / kGatedNormLanes;
  const int width = head < a.heads ? static_cast<int>(a.dim) / Access::kSize : 0;
  const int lane = threadIdx.x % kGatedNormLanes;
  const auto head_of = [&](const void* matrix, std::int64_t stride) {
    return reinterpret_cast<const Bits*>(static_cast<const T*>(matrix) + blockIdx.x * stride + head * a.dim);
  };
  const Bits* const xs = head_of(a.x, a.x_stride);
  const Bits* const gates = head_of(a.gate, a.gate_stride);
  const auto* const weights = static_cast<const Bits*>(a.weight);
  Bits* const ys = reinterpret_cast<Bits*>(static_cast<T*>(a.y) + blockIdx.x * a.y_stride + head * a.dim);

  // Load and reduce.
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  Bits x{}, gate{}, weight{};
  ptx::load_if(lane < width, x, xs + lane);
  ptx::load_if(lane < width, gate, gates + lane);
  ptx::load_if(lane < width, weight, weights + lane);
  float squares = 0;
  const auto add_squares = [&](Bits bits) {
#pragma unroll
    for (const auto values = Access::unpack(bits); const float value : values.values) squares += value * value;
  };
  add_squares(x);
  for (int i = lane + kGatedNormLanes; i < width; i += kGatedNormLanes) add_squares(xs[i]);
  const float scale = rsqrtf(merge_lanes<kGatedNormLanes>(squares) / static_cast<float>(a.dim) + a.eps);

  // Scale and store.
  const auto result = [&](Bits of_x, Bits of_gate, Bits of_weight) {
    auto y = Access::unpack(of_x);
#pragma unroll
    for (int j = 0; j < Access::kSize; ++j)
      y[j] = y[j] * scale * Access::unpack(of_weight)[j] * silu(Access::unpack(of_gate)[j]);
    return Access::pack(y);
  };
  ptx::store_if(lane < width, ys + lane, result(x, gate, weight));
  for (int i = lane + kGatedNormLanes; i < width; i += kGatedNormLanes) ys[i] = result(xs[i], gates[i], weights[i]);
}

}  // namespace kernelmark::detail
