#include "baselines/rmsnorm/thrust.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "baselines/common/elements.cuh"
#include "baselines/common/reduce.cuh"
#include "baselines/rmsnorm/norm_after_add.h"

namespace kernelmark::baselines {
namespace {

/// 1 / rms of each row.
void find_scales(const Elements& x, std::int64_t rows, std::int64_t cols, float eps, float* scales, float* scratch,
                 Executor executor) {
  reduce_lines<Sum>(
      executor, Lines::kRows, rows, cols, scratch,
      [=] __host__ __device__(std::int64_t row, std::int64_t col) { return x(row, col) * x(row, col); },
      [=] __host__ __device__(std::int64_t row, float squares) {
        scales[row] = 1.0F / sqrtf(squares / static_cast<float>(cols) + eps);
      });
}

}  // namespace

std::int64_t thrust_rmsnorm_workspace(std::int64_t rows, std::int64_t cols) {
  return (rows + reduction_scratch(rows, cols)) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_rmsnorm(const RmsNormArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_rmsnorm_workspace(a.rows, a.cols))) return cudaErrorInvalidValue;
  float* const scales = static_cast<float*>(a.options.workspace);
  const Elements x{a.dtype, a.x, a.x_stride};
  find_scales(x, a.rows, a.cols, a.eps, scales, scales + a.rows, executor);
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(a.dtype, a.y, row * a.y_stride + col, x(row, col) * scales[row] * load(a.dtype, a.weight, col));
  });
  return cudaSuccess;
}

cudaError_t thrust_add_rmsnorm(const AddRmsNormArgs& a, Executor executor) {
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t at = row * a.residual_stride + col;
    store(a.dtype, a.residual, at, load(a.dtype, a.residual, at) + load(a.dtype, a.x, row * a.x_stride + col));
  });
  return thrust_rmsnorm(norm_after_add(a), executor);
}

std::int64_t thrust_rmsnorm_bwd_workspace(std::int64_t rows, std::int64_t cols) {
  return (2 * rows + std::max(reduction_scratch(rows, cols), reduction_scratch(cols, rows))) *
         std::int64_t{sizeof(float)};
}

cudaError_t thrust_rmsnorm_bwd(const RmsNormBwdArgs& a, Executor executor) {
  if (a.rows == 0) return cudaSuccess;
  if (std::cmp_less(a.options.workspace_bytes, thrust_rmsnorm_bwd_workspace(a.rows, a.cols)))
    return cudaErrorInvalidValue;
  float* const scales = static_cast<float*>(a.options.workspace);
  float* const means = scales + a.rows;
  float* const scratch = means + a.rows;
  const Elements x{a.dtype, a.x, a.x_stride};
  const Elements dy{a.dtype, a.dy, a.dy_stride};
  const Elements weight{a.dtype, a.weight, 0};

  find_scales(x, a.rows, a.cols, a.eps, scales, scratch, executor);
  reduce_lines<Sum>(
      executor, Lines::kRows, a.rows, a.cols, scratch,
      [=] __host__ __device__(std::int64_t row, std::int64_t col) {
        return dy(row, col) * weight(0, col) * x(row, col);
      },
      [=] __host__ __device__(std::int64_t row, float sum) {
        means[row] = sum * scales[row] / static_cast<float>(a.cols);
      });
  reduce_lines<Sum>(
      executor, Lines::kColumns, a.cols, a.rows, scratch,
      [=] __host__ __device__(std::int64_t col, std::int64_t row) { return dy(row, col) * x(row, col) * scales[row]; },
      [=] __host__ __device__(std::int64_t col, float sum) { store(a.dtype, a.dw, col, sum); });
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const float dx = (dy(row, col) * weight(0, col) - x(row, col) * scales[row] * means[row]) * scales[row];
    store(a.dtype, a.dx, row * a.dx_stride + col, dx);
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
