#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

void matmul_on_host(const GemmArgs& a) {
  for (std::int64_t row = 0; row < a.m; ++row) {
    for (std::int64_t col = 0; col < a.n; ++col) {
      float sum = 0;
      for (std::int64_t i = 0; i < a.k; ++i)
        sum += load(a.dtype, a.x, row * a.x_stride + i) * load(a.dtype, a.w, col * a.w_stride + i);
      store(a.dtype, a.y, row * a.y_stride + col, sum);
    }
  }
}

}  // namespace kernelmark::baselines
