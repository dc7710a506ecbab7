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
        float sum = 0;
        for (std::int64_t i = 0; i < p.k; ++i) {
          const std::int64_t x_index = batch * p.x.batch_stride + row * p.x.stride + i;
          const std::int64_t w_index =
              batch * p.w.batch_stride + (k_by_n ? i * p.w.stride + col : col * p.w.stride + i);
          sum += load_any(p.x.dtype, p.x.data, x_index) * load_any(p.w.dtype, p.w.data, w_index) * x.scale(row, i) *
                 w.scale(col, i);
        }
        store(p.y.dtype, p.y.data, batch * p.y.batch_stride + row * p.y.stride + col, sum * p.factor);
      }
    }
  }
}

void matmul_on_host(const GemmArgs& args) { multiply_on_host(as_product(args)); }

}  // namespace kernelmark::baselines
