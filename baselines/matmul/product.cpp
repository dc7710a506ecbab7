#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

Product as_product(const GemmArgs& a, std::optional<DType> y_dtype, WeightLayout w_layout) {
  return {.m = a.m,
          .n = a.n,
          .k = a.k,
          .x = {a.dtype, a.x, a.x_stride},
          .w = {a.dtype, a.w, a.w_stride},
          .y = {y_dtype.value_or(a.dtype), a.y, a.y_stride},
          .options = a.options,
          .w_layout = w_layout,
          .bias = a.bias};
}

Product as_product(const GemmFp8Args& a) {
  return {.m = a.m,
          .n = a.n,
          .k = a.k,
          .x = {.dtype = DType::kE4m3, .data = a.x, .stride = a.x_stride, .scale = a.x_scale},
          .w = {.dtype = DType::kE4m3, .data = a.w, .stride = a.w_stride, .scale = a.w_scale},
          .y = {a.dtype, a.y, a.y_stride},
          .options = a.options,
          .scaling = a.scaling,
          .bias = a.bias,
          .w_scale_stride = a.w_scale_stride};
}

Product as_product(const BatchedGemmArgs& a) {
  return {.m = a.m,
          .n = a.n,
          .k = a.k,
          .x = {a.dtype, a.x, a.x_stride, a.k},
          .w = {a.dtype, a.w, a.w_stride, a.n * a.w_stride},
          .y = {a.dtype, a.y, a.y_stride, a.y_head_cols()},
          .options = a.options,
          .batch = static_cast<std::int32_t>(a.heads),
          .alignment = 16};
}

std::vector<Variant<GemmArgs>> cublaslt_variants(const GemmArgs& args, std::optional<DType> y_dtype,
                                                 WeightLayout w_layout) {
  return cublaslt_offers(args, [=](const GemmArgs& a) { return as_product(a, y_dtype, w_layout); });
}

std::vector<Variant<Product>> product_variants(bool on_gpu, const Product& shape) {
  return on_gpu ? cublaslt_offers(shape) : host_variant<Product>(multiply_on_host);
}

}  // namespace kernelmark::baselines
