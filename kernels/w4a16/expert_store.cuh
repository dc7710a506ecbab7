// The parameters and the epilogue of the grouped W4A16 GEMMs.
#pragma once

#include "kernels/gemm/epilogue/gated_activation.cuh"
#include "kernels/gemm/epilogue/scattered_rows.cuh"
#include "kernels/gemm/grouped/grouped_scheduler.cuh"
#include "kernels/w4a16/transposed_store.cuh"

namespace kernelmark::detail {

struct W4GroupedParams {
  W4GroupedParams(const GroupedProblem& g, const W4Config& config)
      : w4(w4_params(w4_args(g), config)),
        scheduler(g, config.row_tiles() * PackedLayout::kTileRows, config.shared_bytes(w4_args(g))),
        x_rows(g.x_rows),
        scatter{g.y_rows, g.y_weights},
        up_offset(g.gating ? static_cast<int>(g.y_cols()) : 0),
        activation(GatedActivation::of(g.gating ? g.gating->activation : Activation::kSwiglu)) {}

  [[nodiscard]] int shared_bytes() const { return scheduler.table_offset + scheduler.groups.table_bytes(); }

  /// A block's rows of w come in pairs of runs of `run` rows: neighbours, or a run of the gate and the same one of up.
  [[nodiscard]] __device__ int first_row(const WorkTile& tile, int run, int pair, int side) const {
    return tile.col + (up_offset > 0 ? pair * run + side * up_offset : (2 * pair + side) * run);
  }

  /// The row of x behind a row of the groups, or behind the group's last if it is past that.
  [[nodiscard]] __device__ int x_row(const WorkTile& tile, int row) const {
    const int own = min(tile.row + row, tile.row_end - 1);
    return x_rows != nullptr ? x_rows[own] : own;
  }

  W4Params w4;
  GroupedSchedulerParams scheduler;
  const std::int32_t* x_rows;
  ScatterParams scatter;
  int up_offset;  ///< From a row of the gate to that of up; 0 without gating.
  GatedActivation activation;
};

/// By a warp, for two tiles of w: the activation of the two, or both scattered and weighted.
template <class Kind, int kTokens>
class ExpertStore {
  using T = typename Kind::T;

 public:
  __device__ ExpertStore(const W4GroupedParams& p, const WorkTile& tile, int first_row, int second_row)
      : p_(p), rows_{first_row, second_row}, terms_{{p.w4, first_row, tile.group}, {p.w4, second_row, tile.group}} {
#pragma unroll
    for (int first = 0; first < kTokens; first += kWarpSize)
      tokens_[first / kWarpSize] = {p.scatter, tile.row + first + static_cast<int>(threadIdx.x % kWarpSize), tile};
  }

  /// The sums of one MMA of each tile. `token` is their first, from the block's first.
  __device__ void operator()(int token, const float* first, const float* second) const {
    const ScatteredRow& own = tokens_[token / kWarpSize];
    const int row = __shfl_sync(kWholeWarp, own.target, token + threadIdx.x % kWarpSize / 4);
    Floats<4> results[] = {terms_[0].applied_to(first), terms_[1].applied_to(second)};
    if (p_.up_offset > 0) {
#pragma unroll
      for (int i = 0; i < 4; ++i) results[0].values[i] = p_.activation(results[0].values[i], results[1].values[i]);
      return store_transposed<T>(p_.w4.gemm, row, rows_[0], p_.up_offset, results[0]);
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float weight = __shfl_sync(kWholeWarp, own.weight, token + threadIdx.x % 4 * 2 + i);
#pragma unroll
      for (int j = 0; j < 4; ++j) results[j / 2].values[j % 2 * 2 + i] *= weight;
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) store_transposed<T>(p_.w4.gemm, row, rows_[i], p_.w4.gemm.n, results[i]);
  }

 private:
  const W4GroupedParams& p_;
  int rows_[2];
  RowTerms<Kind> terms_[2];
  ScatteredRow tokens_[ceil_div(kTokens, kWarpSize)];
};

}  // namespace kernelmark::detail
