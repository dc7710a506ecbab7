#include "baselines/quantize/thrust.h"

#include <algorithm>
#include <cfloat>
#include <utility>

#include "baselines/common/reduce.cuh"
#include "baselines/matmul/scales.cuh"

namespace kernelmark::baselines {

std::int64_t thrust_quantize_workspace(std::int64_t rows, std::int64_t cols) {
  const std::int64_t scratch =
      std::max(reduction_scratch(rows, cols), reduction_scratch(rows * scale_blocks(cols), kScaleBlock));
  return (rows + scratch) * std::int64_t{sizeof(float)};
}

cudaError_t thrust_quantize(const QuantizeArgs& a, Executor executor) {
  if (std::cmp_less(a.options.workspace_bytes, thrust_quantize_workspace(a.rows, a.cols))) return cudaErrorInvalidValue;
  auto* const maxima = static_cast<float*>(a.options.workspace);
  float* const scratch = maxima + a.rows;
  const Elements x{a.dtype, a.x, a.x_stride};
  const ScaleLayout layout = ScaleLayout::of_activations(a.scaling, a.rows);

  if (a.scaling == Scaling::kTensor) {
    reduce_lines<Max>(
        executor, Lines::kRows, a.rows, a.cols, scratch,
        [=] __host__ __device__(std::int64_t row, std::int64_t col) { return fabsf(x(row, col)); },
        [=] __host__ __device__(std::int64_t row, float max) { maxima[row] = max; });
    reduce_lines<Max>(
        executor, Lines::kRows, 1, a.rows, scratch,
        [=] __host__ __device__(std::int64_t, std::int64_t row) { return maxima[row]; },
        [=] __host__ __device__(std::int64_t, float max) { *a.amax = fmaxf(*a.amax, max); });
  } else {
    const std::int64_t width = a.scaling == Scaling::kRow ? a.cols : kScaleBlock;
    const std::int64_t groups = a.scaling == Scaling::kRow ? 1 : scale_blocks(a.cols);
    const float inverse_largest = 1 / largest_value(a.format);
    reduce_lines<Max>(
        executor, Lines::kRows, a.rows * groups, width, scratch,
        [=] __host__ __device__(std::int64_t line, std::int64_t i) {
          const std::int64_t col = line % groups * width + i;
          return col < a.cols ? fabsf(x(line / groups, col)) : 0;
        },
        [=] __host__ __device__(std::int64_t line, float max) {
          a.scale[layout(line / groups, line % groups * width)] = fmaxf(max * inverse_largest, FLT_MIN);
        });
  }
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const float scaled = x(row, col) * (1 / a.scale[layout(row, col)]);
    static_cast<std::uint8_t*>(a.q)[row * a.q_stride + col] = encode_fp8(a.format, scaled);
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
