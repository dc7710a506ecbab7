// RMSNorm with the row held in registers, so that every byte crosses the memory bus once.
//
// Grid: a team for each row, which is part of a warp, a block or a cluster (row_team.cuh). All its warps are alike.
// Shared memory: only the warps' sums of squares.
//
// With few rows the time is one trip to DRAM plus whatever follows the last load's return. So all loads are issued up
// front, the weights' among them, and x * weight is formed before the reduction: one multiply per element is left to do
// after it.
//
// With many rows the danger is that DRAM idles while a team reduces and stores. So on Hopper each team asks the L2
// for the row of a team that will start later, which keeps the reads flowing in address order whatever the occupancy.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/rmsnorm/params.h"

namespace kernelmark::detail {

/// Where a block has several rows and a thread several vectors, more blocks on an SM are worth more than a short path
/// after the reduction: the row stays packed, and is weighed last.
template <class Team, int kVectors, bool kAdd>
inline constexpr bool kWeighsLast = Team::kRows > 1 && kVectors > 1 && !kAdd;

// Without the second bound, ptxas saves registers by issuing some loads only after others have returned.
template <class T, class Team, int kVectors, bool kAdd, bool kManyWaves>
__global__ void __launch_bounds__(Team::kBlockThreads, kWeighsLast<Team, kVectors, kAdd> ? 6 : 1)
    rmsnorm_one_pass(const RmsNormParams p) {
  using Access = VectorAccess<T>;
  using Bits = typename Access::Bits;
  constexpr bool kLean = kWeighsLast<Team, kVectors, kAdd>;
  static_assert(sizeof(Bits) == kVectorBytes);
  __shared__ typename Team::template Shared<float> shared;

  // A thread's vectors lie Team::kSize apart. A team past the last row has none, but stays for the block's barrier.
  const std::int64_t row = Team::row();
  const unsigned lane = Team::lane();
  const unsigned width = Team::kRows == 1 || row < p.rows ? static_cast<unsigned>(p.width) : 0;
  const auto inside = [&](int v) { return lane + v * Team::kSize < width; };
  const Bits* weight = static_cast<const Bits*>(p.weight) + lane;
  const Bits* x = static_cast<const Bits*>(p.x) + row * p.x_stride + lane;
  Bits* residual = static_cast<Bits*>(p.residual) + row * p.residual_stride + lane;
  Bits* y = static_cast<Bits*>(p.y) + row * p.y_stride + lane;

  // Load. Under a dependent launch the weights get a head start, but only as far as the L2: a second load site would
  // wait on a scoreboard that x may share, and put two trips to DRAM in series.
  if (p.pdl) {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      if (p.constant_weights && inside(v)) ptx::prefetch_to_l2(weight + v * Team::kSize);
    }
    ptx::launch_dependents();  // The GEMM that follows can then load weights all the while.
    ptx::griddepcontrol_wait();
  }
  Bits values[kVectors]{};
  Bits residuals[kVectors]{};
  Bits weights[kVectors]{};
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    // Bypass the L1 (L1::no_allocate) when the grid is one wave or fills the SM; otherwise cached loads are faster.
    kManyWaves && !kLean ? ptx::load_if(inside(v), values[v], x + v * Team::kSize)
                         : ptx::load_once_if(inside(v), values[v], x + v * Team::kSize);
    if constexpr (kAdd) ptx::load_if(inside(v), residuals[v], residual + v * Team::kSize);
  }
#pragma unroll
  for (int v = 0; v < kVectors; ++v) ptx::load_if(inside(v), weights[v], weight + v * Team::kSize);

  if (kManyWaves && row < p.prefetch.below && lane == 0) {
    ptx::bulk_prefetch_to_l2(x + p.prefetch.ahead * p.x_stride, width * kVectorBytes);
    if constexpr (kAdd) ptx::bulk_prefetch_to_l2(residual + p.prefetch.ahead * p.residual_stride, width * kVectorBytes);
  }
  Team::open(shared);

  // Square and weigh. Two chains halve the latency of the sum.
  Floats<Access::kSize> weighted[kVectors];
  float squares[2] = {};
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (kAdd) {
      values[v] = Access::add(values[v], residuals[v]);
      ptx::store_if(inside(v), residual + v * Team::kSize, values[v]);
    }
    const auto value = Access::unpack(values[v]);
    const auto factor = Access::unpack(weights[v]);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) {
      squares[i % 2] += value[i] * value[i];
      weighted[v][i] = value[i] * factor[i];
      if constexpr (!kLean) ptx::compute_now(weighted[v][i]);
    }
  }

  // Reduce, scale and store.
  const float scale = rsqrtf(Team::total(shared, squares[0] + squares[1]) * p.inverse_cols + p.eps);
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (kLean) {
      ptx::keep_packed(values[v]);
      weighted[v] = Access::unpack(values[v]);
      const auto factor = Access::unpack(weights[v]);
#pragma unroll
      for (int i = 0; i < Access::kSize; ++i) weighted[v][i] *= factor[i];
    }
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) weighted[v][i] *= scale;
    ptx::store_if(inside(v), y + v * Team::kSize, Access::pack(weighted[v]));
  }
}

}  // namespace kernelmark::detail
