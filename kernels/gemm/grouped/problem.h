// A grouped GEMM as the library launches it, alone or as one of the two in a MoE layer.
#pragma once

#include <cstdint>
#include <optional>

#include "kernelmark/moe.h"
#include "kernels/common/device_traits.h"
#include "kernels/gemm/problem.h"

namespace kernelmark::detail {

/// Where each group's rows lie, as in GroupedGemmArgs.
struct Groups {
  const std::int32_t* counts;
  int size;
  int capacity;
  int rows;  ///< Of all groups together, at most.

  /// Of shared memory, for the tile scheduler's two prefix sums.
  [[nodiscard]] int table_bytes() const { return 2 * (size + 1) * static_cast<int>(sizeof(int)); }
};

/// The columns of w's two halves are gate and up, and y gets their activation: half as many columns.
struct Gating {
  Activation activation;
  float* y_scale;  ///< If not null, y is quantized to e4m3, and this gets its [blocks, rows] scales.
};

struct GroupedProblem {
  GemmProblem gemm;  ///< Its m counts the rows of x, and its n those of one group's w.
  Groups groups;
  std::int64_t usual_rows;  ///< Of a group, which the tile is chosen for.
  // By row of the groups, or null.
  const std::int32_t* x_rows = nullptr;  ///< The row of x to gather: with `gating`, and only then.
  const std::int32_t* y_rows = nullptr;  ///< The row of y to scatter to.
  const float* y_weights = nullptr;      ///< A factor on the result.
  std::optional<Gating> gating{};
  /// Under PDL: the preceding kernel has itself waited for the counts, so only x must be waited for.
  bool counts_are_settled = false;
  std::optional<W4Shape> w4{};  ///< Of each matrix, if they are in 4 bits.

  [[nodiscard]] std::int64_t y_cols() const { return gating ? gemm.n / 2 : gemm.n; }
};

/// Without `x_rows`, `y_rows`, `y_weights` and `gating`.
GroupedProblem grouped_problem(const GroupedGemmArgs& args);

bool is_valid(const GroupedGemmArgs& args);

/// `options.pdl` only on Hopper, and a Gating's `y_scale` only with wgmma.
cudaError_t launch_grouped(const GroupedProblem& problem, const DeviceTraits& device, cudaStream_t stream);

// Each in a source file of its own.
cudaError_t launch_grouped_w4(const GroupedProblem& problem, const DeviceTraits& device, cudaStream_t stream);
cudaError_t launch_grouped_sm80(const GroupedProblem& problem, int sm_count, cudaStream_t stream);
cudaError_t launch_grouped_16_bit(const GroupedProblem& problem, int sm_count, cudaStream_t stream);
cudaError_t launch_grouped_fp8(const GroupedProblem& problem, int sm_count, cudaStream_t stream);

}  // namespace kernelmark::detail
