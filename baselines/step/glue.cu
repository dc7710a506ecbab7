#include "baselines/step/glue.h"

#include "baselines/common/elements.cuh"
#include "baselines/common/for_each.cuh"
#include "baselines/moe/reference.cuh"

namespace kernelmark::baselines {

void run_glue(const EmbedArgs& a, Executor executor) {
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(a.dtype, a.y, row * a.cols + col, load(a.dtype, a.table, a.ids[row] * a.cols + col));
  });
}

void run_glue(const GateAddArgs& a, Executor executor) {
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    float x = load(a.dtype, a.x, row * a.cols + col);
    if (a.gate != nullptr) x /= 1 + expf(-load(a.dtype, a.gate, row * a.gate_stride + (a.gates_whole_rows ? 0 : col)));
    if (a.addend != nullptr) x += load(a.dtype, a.addend, row * a.cols + col);
    store(a.dtype, a.x, row * a.cols + col, x);
  });
}

void run_glue(const GegluArgs& a, Executor executor) {
  const Elements gate_up{a.dtype, a.gate_up, 2 * a.cols};
  for_each_element(executor, a.rows, a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const double y = activate(Activation::kGeglu, gate_up(row, col), gate_up(row, a.cols + col));
    store(a.dtype, a.y, row * a.cols + col, static_cast<float>(y));
  });
}

}  // namespace kernelmark::baselines
