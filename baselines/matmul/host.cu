#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

void matmul_on_host(const MatmulArgs& a) {
  for (std::int64_t row = 0; row < a.m; ++row) {
    for (std::int64_t col = 0; col < a.n; ++col) {
      float sum = 0;
      for (std::int64_t i = 0; i < a.k; ++i)
        sum += load(a.dtype, a.x, row * a.k + i) * load(a.dtype, a.w, col * a.k + i);
      store(a.y_dtype, a.y, row * a.n + col, sum);
    }
  }
}

}  // namespace kernelmark::baselines
