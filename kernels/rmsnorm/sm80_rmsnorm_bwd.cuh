// RMSNorm's gradients. With r = 1 / rms(x) and g = dy * weight:
//
//   dx = r g - x r^3 mean(g x)        along each row
//   dw = sum of dy x r                down each column
//
// Both sums along a row come from one exchange, and r is worked out afresh, which costs no traffic. For dw the kernel
// is persistent: a block takes every gridDim.x-th row, so that a thread keeps its columns' sums in registers. Each
// block leaves one row of partial sums in the workspace, and sum_columns adds those in a fixed order: no atomics, and
// the same bits on every run.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/rmsnorm/params.h"

namespace kernelmark::detail {

/// The formulas above, on one access.
template <class Access>
struct RmsNormGradient {
  using Bits = typename Access::Bits;
  using Values = Floats<Access::kSize>;

  Values x;
  Values dy;
  Values weight;

  __device__ RmsNormGradient(Bits x_bits, Bits dy_bits, Bits weight_bits)
      : x(Access::unpack(x_bits)), dy(Access::unpack(dy_bits)), weight(Access::unpack(weight_bits)) {}

  /// Adds to (sum of x x, sum of g x).
  __device__ void summarise(float2& sums) const {
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) {
      sums.x += x[i] * x[i];
      sums.y += dy[i] * weight[i] * x[i];
    }
  }

  /// Returns dx, and adds to `dw`.
  __device__ Bits finish(float2 row_sums, const RmsNormBwdParams& p, Values& dw) const {
    const float r = rsqrtf(row_sums.x * p.inverse_cols + p.eps);
    const float projection = row_sums.y * p.inverse_cols * r;
    Values dx;
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) {
      const float normalised = x[i] * r;
      dx[i] = (dy[i] * weight[i] - normalised * projection) * r;
      dw[i] += dy[i] * normalised;
    }
    return Access::pack(dx);
  }
};

/// For rows on 16-byte bounds that fit in a block's registers. The next row loads while this one is worked on.
template <class T, class Team, int kVectors>
__global__ void __launch_bounds__(Team::kBlockThreads, 1) rmsnorm_bwd_one_pass(const RmsNormBwdParams p) {
  using Gradient = RmsNormGradient<VectorAccess<T>>;
  using Values = typename Gradient::Values;
  constexpr bool kLoadsAhead = kVectors <= 2;  // Else there are no registers to spare.
  __shared__ typename Team::template Shared<float2> shared[2];

  const unsigned lane = Team::lane();
  const auto inside = [&](std::int64_t row, int v) {
    return row < p.rows && lane + v * Team::kSize < static_cast<unsigned>(p.width);
  };
  const auto* x = static_cast<const uint4*>(p.x) + lane;
  const auto* dy = static_cast<const uint4*>(p.dy) + lane;
  auto* dx = static_cast<uint4*>(p.dx) + lane;

  struct Row {
    uint4 x[kVectors];
    uint4 dy[kVectors];
  };
  const auto load = [&](std::int64_t row) {
    Row bits{};
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      ptx::load_once_if(inside(row, v), bits.x[v], x + row * p.x_stride + v * Team::kSize);
      ptx::load_once_if(inside(row, v), bits.dy[v], dy + row * p.dy_stride + v * Team::kSize);
    }
    if (row < p.prefetch.below && lane == 0) {
      ptx::bulk_prefetch_to_l2(x + (row + p.prefetch.ahead) * p.x_stride, p.width * kVectorBytes);
      ptx::bulk_prefetch_to_l2(dy + (row + p.prefetch.ahead) * p.dy_stride, p.width * kVectorBytes);
    }
    return bits;
  };

  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 weights[kVectors]{};
#pragma unroll
  for (int v = 0; v < kVectors; ++v)
    ptx::load_if(inside(0, v), weights[v], static_cast<const uint4*>(p.weight) + lane + v * Team::kSize);

  // Walk the rows. Teams past the last one keep step with their block, on zeros.
  Values dw[kVectors]{};
  const std::int64_t step = std::int64_t{gridDim.x} * Team::kRows;
  unsigned buffer = 0;
  Row next = kLoadsAhead ? load(Team::row()) : Row{};
  for (std::int64_t row = Team::row(); row - Team::row_in_block() < p.rows; row += step, buffer ^= 1) {
    Row now = kLoadsAhead ? next : load(row);
    if constexpr (kLoadsAhead) next = load(row + step);
    float2 sums{};
#pragma unroll
    for (int v = 0; v < kVectors; ++v) Gradient(now.x[v], now.dy[v], weights[v]).summarise(sums);
    sums = Team::total(shared[buffer], sums);
    if (row >= p.rows) break;
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (!kLoadsAhead || Team::kRows > 1) ptx::keep_packed(weights[v]);
      if constexpr (!kLoadsAhead) ptx::keep_packed(now.x[v], now.dy[v]);
      const uint4 result = Gradient(now.x[v], now.dy[v], weights[v]).finish(sums, p, dw[v]);
      ptx::store_if(inside(row, v), dx + row * p.dx_stride + v * Team::kSize, result);
    }
  }

  // Add up the block's teams, and leave its row of partial sums.
  if constexpr (Team::kRows > 1) {
    __shared__ Values of_teams[Team::kRows][kVectors][Team::kSize];
#pragma unroll
    for (int v = 0; v < kVectors; ++v) of_teams[Team::row_in_block()][v][lane] = dw[v];
    __syncthreads();
    if (Team::row_in_block() > 0) return;
    for (int team = 1; team < Team::kRows; ++team) {
#pragma unroll
      for (int v = 0; v < kVectors; ++v) dw[v] += of_teams[team][v][lane];
    }
  }
  Values* partial = reinterpret_cast<Values*>(p.partials + blockIdx.x * p.partials_stride) + lane;
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    if (inside(0, v)) partial[v * Team::kSize] = dw[v];
  }
}

/// For any other rows. A block walks each twice, and keeps its partial sums in the workspace all along.
template <class Access>
__global__ void __launch_bounds__(kMaxBlockThreads) rmsnorm_bwd_two_pass(const RmsNormBwdParams p) {
  using Gradient = RmsNormGradient<Access>;
  using Bits = typename Access::Bits;
  using Team = WideTeam<float2>;
  __shared__ typename Team::Shared shared[2];
  auto* partial = reinterpret_cast<typename Gradient::Values*>(p.partials + blockIdx.x * p.partials_stride);

  ptx::wait_and_launch_dependents_if(p.pdl);
  unsigned buffer = 0;
  for (std::int64_t row = blockIdx.x; row < p.rows; row += gridDim.x, buffer ^= 1) {
    const auto gradient_at = [&](std::int64_t column) {
      return Gradient(static_cast<const Bits*>(p.x)[row * p.x_stride + column],
                      static_cast<const Bits*>(p.dy)[row * p.dy_stride + column],
                      static_cast<const Bits*>(p.weight)[column]);
    };
    float2 sums{};
#pragma unroll 2
    for (std::int64_t column = threadIdx.x; column < p.width; column += blockDim.x) gradient_at(column).summarise(sums);
    sums = Team::total(shared[buffer], sums);
    for (std::int64_t column = threadIdx.x; column < p.width; column += blockDim.x) {
      auto dw = row == blockIdx.x ? typename Gradient::Values{} : partial[column];
      static_cast<Bits*>(p.dx)[row * p.dx_stride + column] = gradient_at(column).finish(sums, p, dw);
      partial[column] = dw;
    }
  }
}

}  // namespace kernelmark::detail
