#include "baselines/rmsnorm/thrust.h"

#include <cmath>
#include <utility>

#include "baselines/common/elements.cuh"
#include "baselines/common/for_each.cuh"
#include "baselines/rmsnorm/norm_after_add.h"

namespace kernelmark::baselines {
namespace {

// thrust::reduce_by_key allocates and synchronises, so it cannot be captured in a graph. Each row is summed in two
// passes instead, of about sqrt(cols) terms each.
std::int64_t partial_sums_per_row(std::int64_t cols) { return static_cast<std::int64_t>(std::ceil(std::sqrt(cols))); }

}  // namespace

std::int64_t thrust_rmsnorm_workspace(std::int64_t rows, std::int64_t cols) {
  return rows * (partial_sums_per_row(cols) + 1) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_rmsnorm(const RmsNormArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_rmsnorm_workspace(a.rows, a.cols))) return cudaErrorInvalidValue;
  const std::int64_t parts = partial_sums_per_row(a.cols);
  float* const scales = static_cast<float*>(a.options.workspace);
  float* const partial_sums = scales + a.rows;

  for_each_index(executor, a.rows * parts, [=] __host__ __device__(std::int64_t i) {
    float squares = 0;
    for (std::int64_t col = i % parts; col < a.cols; col += parts) {
      const float x = load(a.dtype, a.x, i / parts * a.x_stride + col);
      squares += x * x;
    }
    partial_sums[i] = squares;
  });
  for_each_index(executor, a.rows, [=] __host__ __device__(std::int64_t row) {
    float squares = 0;
    for (std::int64_t part = 0; part < parts; ++part) squares += partial_sums[row * parts + part];
    scales[row] = 1.0F / sqrtf(squares / static_cast<float>(a.cols) + a.eps);
  });
  for_each_index(executor, a.rows * a.cols, [=] __host__ __device__(std::int64_t i) {
    const std::int64_t row = i / a.cols;
    const std::int64_t col = i % a.cols;
    const float y = load(a.dtype, a.x, row * a.x_stride + col) * scales[row] * load(a.dtype, a.weight, col);
    store(a.dtype, a.y, row * a.y_stride + col, y);
  });
  return cudaSuccess;
}

cudaError_t thrust_add_rmsnorm(const AddRmsNormArgs& a, Executor executor) {
  for_each_index(executor, a.rows * a.cols, [=] __host__ __device__(std::int64_t i) {
    const std::int64_t row = i / a.cols;
    const std::int64_t col = i % a.cols;
    const std::int64_t at = row * a.residual_stride + col;
    store(a.dtype, a.residual, at, load(a.dtype, a.residual, at) + load(a.dtype, a.x, row * a.x_stride + col));
  });
  return thrust_rmsnorm(norm_after_add(a), executor);
}

}  // namespace kernelmark::baselines
