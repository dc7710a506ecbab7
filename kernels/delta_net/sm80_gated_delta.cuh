// One token of the gated delta rule, with the state read and written once.
//
// The columns of a head's state are independent, so the grid has a block for each slab of 8 accesses' width: 32 columns
// in vectors. The slab stays in registers. With S the state before this token, and q and k as given,
//
//   delta = (v - decay k^T S / |k|) beta      S' = decay S + k delta / |k|
//   y     = (decay q^T S + q.k delta / |k|) / |q|
//
// so the two norms, q.k and both products with S take one reduction over the block. Shared memory holds only each
// warp's part of it.
#pragma once

#include <cstdint>

#include "kernelmark/delta_net.h"
#include "kernels/common/access.cuh"
#include "kernels/common/divisor.h"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

inline constexpr int kSlabLanes = 8;
inline constexpr int kStateRowsPerThread = 8;

struct GatedDeltaParams {
  GatedDeltaArgs args;
  Divisor slabs;  ///< Of a head.
  Divisor v_heads;
  Divisor v_heads_per_k_head;
};

/// Sums over the state's rows, for a lane's columns.
template <int kCols>
struct DeltaSums {
  Floats<kCols> k_state;
  Floats<kCols> q_state;
  Floats<4> dots;  ///< q.q, k.k and q.k

  __device__ void operator+=(const DeltaSums& other) {
    k_state += other.k_state, q_state += other.q_state, dots += other.dots;
  }

  /// Over the lanes that have the same columns, and then over the warps.
  __device__ DeltaSums over_block() {
    __shared__ DeltaSums of_warps[kMaxDeltaDim / kStateRowsPerThread * kSlabLanes / kWarpSize][kSlabLanes];
#pragma unroll
    for (int step = kSlabLanes; step < kWarpSize; step *= 2) {
      const auto add_neighbour = [=](float& value) { value += __shfl_xor_sync(kWholeWarp, value, step); };
#pragma unroll
      for (int j = 0; j < kCols; ++j) add_neighbour(k_state[j]), add_neighbour(q_state[j]);
      add_neighbour(dots[0]), add_neighbour(dots[1]), add_neighbour(dots[2]);
    }
    const unsigned lane = threadIdx.x % kSlabLanes;
    if (threadIdx.x % kWarpSize < kSlabLanes) of_warps[threadIdx.x / kWarpSize][lane] = *this;
    __syncthreads();
    DeltaSums all = of_warps[0][lane];
#pragma unroll 1
    for (unsigned warp = 1; warp < blockDim.x / kWarpSize; ++warp) all += of_warps[warp][lane];
    return all;
  }
};

/// exp(-e^a_log softplus(step))
__device__ __forceinline__ float decay_of(float a_log, float step) {
  return expf(-expf(a_log) * (fmaxf(step, 0.0F) + log1pf(expf(-fabsf(step)))));
}

/// `Access` is that of the fp32 state.
template <class T, class Access>
__global__ void __maxnreg__(96) gated_delta_slabs(const GatedDeltaParams p) {
  using Bits = typename Access::Bits;
  constexpr int kCols = Access::kSize;
  constexpr int kRows = kStateRowsPerThread;
  const GatedDeltaArgs& a = p.args;
  const auto [head_of_batch, slab] = p.slabs.divide(blockIdx.x);
  const auto [sequence, head] = p.v_heads.divide(head_of_batch);
  const int dim = static_cast<int>(a.dim);
  const int v_dim = static_cast<int>(a.v_dim);
  const int col = (slab * kSlabLanes + threadIdx.x % kSlabLanes) * kCols;
  const bool has_cols = col < v_dim;
  const int first_row = threadIdx.x / kSlabLanes * kRows;
  const auto input = [sequence = sequence](const void* matrix, std::int64_t stride, int first) {
    return static_cast<const T*>(matrix) + sequence * stride + first;
  };

  // Load what does not depend on the slot while that is on its way, and then the state.
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  const int slot = ptx::load_now(a.slots + sequence);
  const int first_key = p.v_heads_per_k_head.quotient(head) * dim + first_row;
  T q[kRows], k[kRows], v[kCols];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    q[i] = first_row + i < dim ? input(a.q, a.q_stride, first_key)[i] : T{};
    k[i] = first_row + i < dim ? input(a.k, a.k_stride, first_key)[i] : T{};
  }
#pragma unroll
  for (int j = 0; j < kCols; ++j) v[j] = has_cols ? input(a.v, a.v_stride, head * v_dim + col)[j] : T{};
  const T step = *input(a.a, a.a_stride, head);
  const T gate = *input(a.b, a.b_stride, head);
  const float a_log = a.a_log[head];
  const float dt_bias = a.dt_bias[head];

  float* const state = a.state + ((slot * a.v_heads + head) * dim + first_row) * v_dim + col;
  const auto state_row = [&](int i) { return reinterpret_cast<Bits*>(state + i * v_dim); };
  const auto has_row = [&](int i) { return slot >= 0 && has_cols && first_row + i < dim; };
  Bits held[kRows] = {};
#pragma unroll
  for (int i = 0; i < kRows; ++i) ptx::load_once_if(has_row(i), held[i], state_row(i));

  // Reduce.
  const float decay = decay_of(a_log, static_cast<float>(step) + dt_bias);
  const float beta = 1 / (1 + expf(-static_cast<float>(gate)));
  DeltaSums<kCols> sums{};
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const float q_i = q[i];
    const float k_i = k[i];
    const auto row = Access::unpack(held[i]);
    sums.dots[0] += q_i * q_i, sums.dots[1] += k_i * k_i, sums.dots[2] += q_i * k_i;
#pragma unroll
    for (int j = 0; j < kCols; ++j) sums.k_state[j] += k_i * row[j], sums.q_state[j] += q_i * row[j];
  }
  sums = sums.over_block();

  // Update and store.
  const float q_scale = rsqrtf((sums.dots[0] + a.eps) * static_cast<float>(dim));
  const float k_scale = rsqrtf(sums.dots[1] + a.eps);
  Floats<kCols> delta;  // Times k_scale.
#pragma unroll
  for (int j = 0; j < kCols; ++j)
    delta[j] = (static_cast<float>(v[j]) - decay * k_scale * sums.k_state[j]) * beta * k_scale;
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    auto row = Access::unpack(held[i]);
#pragma unroll
    for (int j = 0; j < kCols; ++j) row[j] = decay * row[j] + static_cast<float>(k[i]) * delta[j];
    ptx::store_if(has_row(i), state_row(i), Access::pack(row));
  }
  if (first_row > 0 || !has_cols) return;
  T* const y = static_cast<T*>(a.y) + sequence * a.y_stride + head * v_dim + col;
#pragma unroll
  for (int j = 0; j < kCols; ++j) y[j] = slot < 0 ? 0 : (decay * sums.q_state[j] + sums.dots[2] * delta[j]) * q_scale;
}

}  // namespace kernelmark::detail
