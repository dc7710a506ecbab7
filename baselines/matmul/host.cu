#include <algorithm>

#include "baselines/matmul/matmul.h"
#include "baselines/matmul/scales.cuh"

namespace kernelmark::baselines {

void multiply_on_host(const Product& p) {
  const ScaledView x = ScaledView::x_of(p);
  const ScaledView w = ScaledView::w_of(p);
  const bool k_by_n = p.w_layout == WeightLayout::kKByN;
  for (std::int64_t batch = 0; batch < p.batch; ++batch) {
    for (std::int64_t row = 0; row < p.m; ++row) {
      for (std::int64_t col = 0; col < p.n; ++col) {
        const std::int64_t x_start = batch * p.x.batch_stride + row * p.x.stride;
        const std::int64_t w_start = batch * p.w.batch_stride + (k_by_n ? col : col * p.w.stride);
        const std::int64_t w_step = k_by_n ? p.w.stride : 1;
        float sum = 0;
        for (std::int64_t first = 0; first < p.k; first += kScaleBlock) {
          float block = 0;
          for (std::int64_t i = first; i < std::min(p.k, first + kScaleBlock); ++i)
            block += load_any(p.x.dtype, p.x.data, x_start + i) * load_any(p.w.dtype, p.w.data, w_start + i * w_step);
          sum += block * x.scale(row, first) * w.scale(col, first);
        }
        sum *= p.factor;
        if (p.bias != nullptr) sum += load(p.y.dtype, p.bias, col);
        store(p.y.dtype, p.y.data, batch * p.y.batch_stride + row * p.y.stride + col, sum);
      }
    }
  }
}

void matmul_on_host(const GemmArgs& args) { multiply_on_host(as_product(args)); }

}  // namespace kernelmark::baselines
