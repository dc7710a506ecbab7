// One-pass RMSNorm for rows of any width and alignment, where x, the residual and y are equally far from a multiple of
// 16 bytes. The grid has a team for each row, which holds the row's body packed in registers (peeled_row.cuh). Shared
// memory holds the warps' sums of squares, and for the widest rows the block's weights (peeled_weights.cuh).
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/peeled_row.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/rmsnorm/params.h"
#include "kernels/rmsnorm/peeled_weights.cuh"

namespace kernelmark::detail {

/// As many as fit without spilling registers. An SM needs several blocks, so that some load while others store.
constexpr int peeled_norm_threads_per_sm(int vectors, bool adds) {
  if (vectors <= 2) return adds ? 1280 : 1536;
  return adds && vectors > 4 ? 512 : 1024;
}

/// The widths and strides in `p` count elements.
template <class T, class Team, int kVectors, bool kAdd>
__global__ void __launch_bounds__(Team::kBlockThreads,
                                  std::max(1, peeled_norm_threads_per_sm(kVectors, kAdd) / Team::kBlockThreads))
    rmsnorm_peeled(const RmsNormParams p) {
  using Access = VectorAccess<T>;
  using Weights =
      std::conditional_t<(kVectors > 4), StagedWeights<T, Team, kVectors>, CachedWeights<T, Team, kVectors>>;
  __shared__ typename Team::template Shared<float> shared;

  const std::int64_t row = Team::row();
  const int cols = Team::kRows == 1 || row < p.rows ? static_cast<int>(p.width) : 0;
  const T* x = static_cast<const T*>(p.x) + row * p.x_stride;
  T* residual = static_cast<T*>(p.residual) + row * p.residual_stride;
  T* y = static_cast<T*>(p.y) + row * p.y_stride;
  const auto* weight = static_cast<const T*>(p.weight);
  const PeeledRow<T, Team> part(y, cols);

  // Load.
  ptx::wait_and_launch_dependents_if(p.pdl);
  uint4 values[kVectors]{};
  uint4 residuals[kVectors]{};
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    ptx::load_once_if(part.has_vector(v), values[v], part.body(x) + v * Team::kSize);
    if constexpr (kAdd) ptx::load_once_if(part.has_vector(v), residuals[v], part.body(residual) + v * Team::kSize);
  }
  T edge{};
  T edge_residual{};
  T edge_weight{};
  ptx::load_if(part.has_edge(), edge, x + part.edge_column());
  if constexpr (kAdd) ptx::load_if(part.has_edge(), edge_residual, residual + part.edge_column());
  ptx::load_if(part.has_edge(), edge_weight, weight + part.edge_column());
  Weights weights(part, weight);
  weights.start();

  if (row < p.prefetch.below && Team::lane() == 0) {
    ptx::prefetch_vectors_within(x + p.prefetch.ahead * p.x_stride, cols * sizeof(T));
    if constexpr (kAdd) ptx::prefetch_vectors_within(residual + p.prefetch.ahead * p.residual_stride, cols * sizeof(T));
  }
  Team::open(shared);

  // Add and square.
  float squares[2] = {};
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    if constexpr (kAdd) {
      values[v] = Access::add(values[v], residuals[v]);
      ptx::store_if(part.has_vector(v), part.body(residual) + v * Team::kSize, values[v]);
    }
    const auto value = Access::unpack(values[v]);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) squares[i % 2] += value[i] * value[i];
  }
  if constexpr (kAdd) {
    edge = edge + edge_residual;
    ptx::store_if(part.has_edge(), residual + part.edge_column(), edge);
  }
  squares[0] += static_cast<float>(edge) * static_cast<float>(edge);

  // Reduce.
  weights.before_reduce();
  const float scale = rsqrtf(Team::total(shared, squares[0] + squares[1]) * p.inverse_cols + p.eps);

  // Weigh, scale and store.
  ptx::store_if(part.has_edge(), y + part.edge_column(),
                static_cast<T>(static_cast<float>(edge) * static_cast<float>(edge_weight) * scale));
#pragma unroll
  for (int v = 0; v < kVectors; ++v) {
    const auto factor = Access::unpack(weights.take(v));
    ptx::keep_packed(values[v]);
    auto value = Access::unpack(values[v]);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) value[i] = value[i] * factor[i] * scale;
    ptx::store_if(part.has_vector(v), part.body(y) + v * Team::kSize, Access::pack(value));
  }
}

}  // namespace kernelmark::detail
