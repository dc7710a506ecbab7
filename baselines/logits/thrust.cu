#include <utility>

#include "baselines/common/reduce.cuh"
#include "baselines/logits/cross_entropy_row.cuh"
#include "baselines/logits/logits.h"

namespace kernelmark::baselines {

std::int64_t thrust_cross_entropy_workspace(std::int64_t rows, std::int64_t cols) {
  return (3 * rows + reduction_scratch(rows, cols)) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_cross_entropy(const CrossEntropyArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_cross_entropy_workspace(a.rows, a.cols)))
    return cudaErrorInvalidValue;
  float* const maxima = static_cast<float*>(a.options.workspace);
  float* const sums_of_z = maxima + a.rows;
  float* const inverse_sums = sums_of_z + a.rows;
  float* const scratch = inverse_sums + a.rows;
  const auto z = [=] __host__ __device__(std::int64_t row, std::int64_t col) { return CrossEntropyRow{a, row}.z(col); };

  reduce_lines<Max>(executor, Lines::kRows, a.rows, a.cols, scratch, z,
                    [=] __host__ __device__(std::int64_t row, float max) { maxima[row] = max; });
  if (a.label_smoothing > 0) {
    reduce_lines<Sum>(executor, Lines::kRows, a.rows, a.cols, scratch, z,
                      [=] __host__ __device__(std::int64_t row, float sum) { sums_of_z[row] = sum; });
  }
  reduce_lines<Sum>(
      executor, Lines::kRows, a.rows, a.cols, scratch,
      [=] __host__ __device__(std::int64_t row, std::int64_t col) { return expf(z(row, col) - maxima[row]); },
      [=] __host__ __device__(std::int64_t row, float sum) {
        inverse_sums[row] = 1 / sum;
        a.loss[row] = CrossEntropyRow{a, row}.loss(maxima[row], sum, sums_of_z[row]);
      });
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(a.dtype, a.logits, row * a.logits_stride + col,
          CrossEntropyRow{a, row}.gradient(col, z(row, col), maxima[row], inverse_sums[row]));
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
