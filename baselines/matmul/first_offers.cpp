#include "baselines/matmul/first_offers.h"

namespace kernelmark::baselines {

cudaError_t FirstOffers::operator()(const Product& p, Executor executor) {
  std::vector<std::int64_t> shape = {p.m, p.n, p.k, p.batch, static_cast<std::int64_t>(p.w_layout)};
  const auto add = [&](const auto& matrix) {
    shape.insert(shape.end(), {static_cast<std::int64_t>(matrix.dtype), matrix.stride, matrix.batch_stride});
  };
  add(p.x);
  add(p.w);
  add(p.y);
  if (p.scaling) shape.push_back(static_cast<std::int64_t>(*p.scaling));

  Launch<Product>& launch = launches_[shape];
  if (!launch) {
    const auto variants = product_variants(executor.on_gpu, p);
    if (variants.empty()) return cudaErrorNotSupported;
    launch = variants.front().launch;
  }
  return launch(p, executor.stream);
}

}  // namespace kernelmark::baselines
