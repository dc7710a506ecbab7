#include <cfloat>
#include <utility>

#include "baselines/common/elements.cuh"
#include "baselines/common/reduce.cuh"
#include "baselines/softmax/softmax.h"

namespace kernelmark::baselines {

std::int64_t thrust_softmax_workspace(std::int64_t rows, std::int64_t cols) {
  return (2 * rows + reduction_scratch(rows, cols)) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_softmax(const SoftmaxArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_softmax_workspace(a.rows, a.cols))) return cudaErrorInvalidValue;
  float* const maxima = static_cast<float*>(a.options.workspace);
  float* const scales = maxima + a.rows;
  const Elements x{a.dtype, a.x, a.x_stride};

  reduce_lines<Max>(executor, Lines::kRows, a.rows, a.cols, scales + a.rows, x,
                    [=] __host__ __device__(std::int64_t row, float max) { maxima[row] = fmaxf(max, -FLT_MAX); });
  reduce_lines<Sum>(
      executor, Lines::kRows, a.rows, a.cols, scales + a.rows,
      [=] __host__ __device__(std::int64_t row, std::int64_t col) { return expf(x(row, col) - maxima[row]); },
      [=] __host__ __device__(std::int64_t row, float sum) { scales[row] = sum == 0 ? 0 : 1 / sum; });
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(a.dtype, a.y, row * a.y_stride + col, expf(x(row, col) - maxima[row]) * scales[row]);
  });
  return cudaSuccess;
}

cudaError_t thrust_softmax_bwd(const SoftmaxBwdArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_softmax_workspace(a.rows, a.cols))) return cudaErrorInvalidValue;
  float* const dots = static_cast<float*>(a.options.workspace);
  const Elements y{a.dtype, a.y, a.y_stride};
  const Elements dy{a.dtype, a.dy, a.dy_stride};

  reduce_lines<Sum>(
      executor, Lines::kRows, a.rows, a.cols, dots + a.rows,
      [=] __host__ __device__(std::int64_t row, std::int64_t col) { return y(row, col) * dy(row, col); },
      [=] __host__ __device__(std::int64_t row, float dot) { dots[row] = dot; });
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(a.dtype, a.dx, row * a.dx_stride + col, y(row, col) * (dy(row, col) - dots[row]));
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
