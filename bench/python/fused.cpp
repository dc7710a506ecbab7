// The fused ops for kernelmark.ops, which has checked the shapes.
#include "baselines/fused/unfused.h"
#include "bench/python/kernel_launch.h"

namespace kernelmark::python {
namespace {

using namespace baselines;

/// The heads, their size, the input, the norm's weight, the output as [page, head, slot, dim], and its FP8 scale.
using Heads = std::tuple<Size, Size, OptionalTensor, OptionalTensor, Tensor, OptionalTensor>;

RopeCacheHeads heads_of(const Heads& given) {
  const auto& [heads, dim, in, norm, out, scale] = given;
  return {heads,
          dim,
          data(in),
          stride(in),
          data(norm),
          data(out),
          {stride(out, 0), stride(out, 1), stride(out, 2)},
          data<float>(scale)};
}

/// The dtype and the tokens; q, k and v; eps and the style; the table's sizes, the positions and the table; the slots,
/// and those of a page.
using Rope = std::tuple<DType, Size, Heads, Heads, Heads, float, RopeStyle, Size, Size, Tensor, Tensor, Tensor, Size>;

RopeCacheArgs rope_of(const Rope& given) {
  const auto& [dtype, tokens, q, k, v, eps, style, table_rows, rotary, positions, cos_sin, slots, page_size] = given;
  return {dtype,
          tokens,
          heads_of(q),
          heads_of(k),
          heads_of(v),
          eps,
          style,
          rotary,
          data<std::int32_t>(positions),
          data<float>(cos_sin),
          table_rows,
          data<std::int32_t>(slots),
          page_size};
}

constexpr auto kUnfusedOnHost = [](const auto& args, Executor host) { return UnfusedGemm()(args, host); };

}  // namespace

void bind_fused_ops(nb::module_& module) {
  using T = const Tensor&;
  using Optional = const OptionalTensor&;
  module.def("rope_cache_turns", rope_cache_turns);
  module.attr("MAX_FUSED_GEMM_TOKENS") = kMaxFusedGemmTokens;
  module.attr("MAX_FUSED_NORM_COLS") = kMaxFusedNormCols;
  module.attr("MAX_ROPE_CACHE_DIM") = kMaxRopeCacheDim;
  module.attr("MAX_NORM_QUANTIZE_COLS") = kMaxNormQuantizeCols;
  module.def("fused_gemm", [](const Target& on, DType dtype, Size m, Size n, Size k, T x, Optional norm_weight,
                              float eps, T w, Optional bias, std::optional<Activation> activation, Optional residual,
                              T y) {
    const FusedGemmArgs args{dtype,   m,        n,         k,          data(x),    stride(x),      data(norm_weight),
                             eps,     data(w),  stride(w), data(bias), activation, data(residual), stride(residual),
                             data(y), stride(y)};
    launch(on, args, fused_gemm, kUnfusedOnHost, {.on_host = UnfusedGemm::workspace_bytes(args)});
  });
  module.def("rope_cache", [](const Target& on, const Rope& rope) {
    launch(on, rope_of(rope), rope_cache, thrust_rope_cache, {.on_host = thrust_rope_cache_workspace(rope_of(rope))});
  });
  module.def("qkv_rope_cache",
             [](const Target& on, const Rope& rope, Size hidden, T x, Optional norm_weight, T w, Optional bias) {
               const QkvRopeCacheArgs args{rope_of(rope),     hidden,  data(x),   stride(x),
                                           data(norm_weight), data(w), stride(w), data(bias)};
               launch(on, args, qkv_rope_cache, kUnfusedOnHost, {.on_host = UnfusedGemm::workspace_bytes(args)});
             });
  module.def("add_rmsnorm_quantize", [](const Target& on, DType dtype, Scaling scaling, Size rows, Size cols, T x,
                                        Optional residual, T weight, float eps, T q, T scale) {
    const AddRmsNormQuantizeArgs args{
        dtype,        scaling, rows,    cols, data(x), stride(x), data(residual),    stride(residual),
        data(weight), eps,     nullptr, 0,    data(q), stride(q), data<float>(scale)};
    launch(on, args, add_rmsnorm_quantize, thrust_norm_quantize,
           {.on_host = thrust_norm_quantize_workspace(rows, cols)});
  });
}

}  // namespace kernelmark::python
