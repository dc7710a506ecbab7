#include "baselines/swiglu/thrust.h"

#include <cmath>

#include "baselines/common/elements.cuh"
#include "baselines/common/for_each.cuh"

namespace kernelmark::baselines {

cudaError_t thrust_swiglu(const SwigluArgs& a, Executor executor) {
  const Elements gate_up{a.dtype, a.gate_up, a.gate_up_stride};
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const float gate = gate_up(row, col);
    store(a.dtype, a.y, row * a.y_stride + col, gate / (1 + expf(-gate)) * gate_up(row, a.cols + col));
  });
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
