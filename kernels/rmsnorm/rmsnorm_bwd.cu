// The host side of rmsnorm_bwd: check the arguments, choose a kernel, launch it and then the sum of its partial dw.
#include <algorithm>
#include <cstdint>

#include "kernelmark/rmsnorm.h"
#include "kernels/common/operands.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/rmsnorm/bwd_layouts.h"
#include "kernels/rmsnorm/sm80_rmsnorm_bwd.cuh"
#include "kernels/rmsnorm/sm80_sum_columns.cuh"

namespace kernelmark {
namespace detail {
namespace {

/// Fixed, so that the workspace's size needs no card.
constexpr std::int64_t kMaxPartialRows = 256;

std::int64_t partials_stride(std::int64_t cols) { return ceil_div(cols, kColumnSumWidth) * kColumnSumWidth; }

/// Also says how many rows of partial sums it leaves.
template <class T>
cudaError_t launch_rows(RmsNormBwdParams p, bool in_vectors, const DeviceTraits& device, cudaStream_t stream,
                        std::int64_t& blocks) {
  if (const auto layout = in_vectors ? choose_row_layout(p.rows, p.width, device, kRmsNormBwdLayouts) : std::nullopt) {
    return dispatch_row_layout<kRmsNormBwdLayouts>(
        *layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool /*kManyWaves*/>(Grid grid) {
          blocks = grid.blocks = std::min({grid.blocks, std::int64_t{device.sm_count}, kMaxPartialRows});
          // Only a block with one row can be short of loads in flight. It asks for its own next row: another block's
          // may be loaded, or be gone again, before it is needed.
          if (Team::kRows == 1 && device.hopper) p.prefetch = {.ahead = blocks, .below = p.rows - blocks};
          return launch(rmsnorm_bwd_one_pass<T, Team, kVectors>, grid, p, stream);
        });
  }
  blocks = std::min(p.rows, kMaxPartialRows);
  const auto threads = std::min<std::int64_t>(ceil_div(p.width, kWarpSize) * kWarpSize, kMaxBlockThreads);
  return dispatch_access<T>(in_vectors, [&]<class Access>() {
    const Grid grid{.blocks = blocks, .threads = static_cast<unsigned>(threads), .pdl = p.pdl};
    return launch(rmsnorm_bwd_two_pass<Access>, grid, p, stream);
  });
}

}  // namespace
}  // namespace detail

std::size_t rmsnorm_bwd_workspace_bytes(std::int64_t rows, std::int64_t cols) {
  if (rows <= 0 || cols <= 0) return 0;
  return std::min(rows, detail::kMaxPartialRows) * detail::partials_stride(cols) * sizeof(float);
}

cudaError_t rmsnorm_bwd(const RmsNormBwdArgs& a, cudaStream_t stream) {
  using namespace detail;
  if (a.rows < 0 || a.cols < 0 || !(a.eps >= 0.0F)) return cudaErrorInvalidValue;
  if (a.rows == 0 || a.cols == 0) return cudaSuccess;
  const RowOperands operands(a.dtype, a.cols,
                             {{a.x, a.x_stride}, {a.dy, a.dy_stride}, {a.dx, a.dx_stride}, {a.weight, a.cols}});
  const RowOperands workspace(DType::kFp32, 0, {{a.options.workspace, 0}});
  if (!operands.valid() || !RowOperands(a.dtype, a.cols, {{a.dw, a.cols}}).valid() || !workspace.valid() ||
      !workspace.in_vectors() || a.options.workspace_bytes < rmsnorm_bwd_workspace_bytes(a.rows, a.cols)) {
    return cudaErrorInvalidValue;
  }

  return dispatch_dtype(a.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
    RmsNormBwdParams p{.x = a.x,
                       .dy = a.dy,
                       .weight = a.weight,
                       .dx = a.dx,
                       .x_stride = a.x_stride,
                       .dy_stride = a.dy_stride,
                       .dx_stride = a.dx_stride,
                       .rows = a.rows,
                       .width = a.cols,
                       .inverse_cols = 1.0F / static_cast<float>(a.cols),
                       .eps = a.eps,
                       .partials = static_cast<float*>(a.options.workspace),
                       .partials_stride = partials_stride(a.cols),
                       .pdl = a.options.pdl && device.hopper};
    operands.count_in_accesses({&p.width, &p.x_stride, &p.dy_stride, &p.dx_stride});
    std::int64_t blocks = 0;
    if (const cudaError_t status = launch_rows<T>(p, operands.in_vectors(), device, stream, blocks);
        status != cudaSuccess) {
      return status;
    }
    const Grid grid{.blocks = p.partials_stride / kColumnSumWidth, .threads = kColumnSumThreads, .pdl = p.pdl};
    return launch(sum_columns<T>, grid, {p.partials, p.partials_stride, a.cols, a.dw, static_cast<int>(blocks), p.pdl},
                  stream);
  });
}

}  // namespace kernelmark
