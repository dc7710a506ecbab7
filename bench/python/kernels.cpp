// The kernel library for kernelmark.ops, which has checked the shapes. On the host, the plain baselines stand in.
#include "baselines/attention/lse.h"
#include "baselines/attention/unfused.h"
#include "baselines/delta_net/thrust.h"
#include "baselines/logits/logits.h"
#include "baselines/matmul/matmul.h"
#include "baselines/moe/per_expert.h"
#include "baselines/moe/thrust.h"
#include "baselines/quantize/thrust.h"
#include "baselines/rmsnorm/thrust.h"
#include "baselines/rope/thrust.h"
#include "baselines/softmax/softmax.h"
#include "baselines/sparse_gemv/sparse_gemv.h"
#include "baselines/swiglu/thrust.h"
#include "bench/python/kernel_launch.h"

namespace kernelmark::python {
namespace {

using namespace baselines;

constexpr auto kProductOnHost = [](const auto& args, Executor /*host*/) {
  multiply_on_host(as_product(args));
  return cudaSuccess;
};

void bind_row_ops(nb::module_& m) {
  using T = const Tensor&;
  m.def("rmsnorm", [](const Target& on, DType dtype, Size rows, Size cols, T x, T weight, T y, float eps) {
    launch(on, RmsNormArgs{dtype, rows, cols, data(x), stride(x), data(weight), data(y), stride(y), eps}, rmsnorm,
           thrust_rmsnorm, {.on_host = thrust_rmsnorm_workspace(rows, cols)});
  });
  m.def("add_rmsnorm", [](const Target& on, DType dtype, Size rows, Size cols, T x, T residual, T weight, float eps) {
    launch(on,
           AddRmsNormArgs{dtype, rows, cols, data(x), stride(x), data(residual), stride(residual), data(weight), eps},
           add_rmsnorm, thrust_add_rmsnorm, {.on_host = thrust_rmsnorm_workspace(rows, cols)});
  });
  m.def("rmsnorm_bwd",
        [](const Target& on, DType dtype, Size rows, Size cols, T x, T weight, T dy, T dx, T dw, float eps) {
          const RmsNormBwdArgs args{dtype,    rows,       cols,     data(x),    stride(x), data(weight),
                                    data(dy), stride(dy), data(dx), stride(dx), data(dw),  eps};
          launch(on, args, rmsnorm_bwd, thrust_rmsnorm_bwd,
                 {rmsnorm_bwd_workspace_bytes(rows, cols), thrust_rmsnorm_bwd_workspace(rows, cols)});
        });
  m.def("softmax", [](const Target& on, DType dtype, Size rows, Size cols, T x, T y) {
    launch(on, SoftmaxArgs{dtype, rows, cols, data(x), stride(x), data(y), stride(y)}, softmax, thrust_softmax,
           {.on_host = thrust_softmax_workspace(rows, cols)});
  });
  m.def("softmax_bwd", [](const Target& on, DType dtype, Size rows, Size cols, T y, T dy, T dx) {
    launch(on, SoftmaxBwdArgs{dtype, rows, cols, data(y), stride(y), data(dy), stride(dy), data(dx), stride(dx)},
           softmax_bwd, thrust_softmax_bwd, {.on_host = thrust_softmax_workspace(rows, cols)});
  });
  m.def("swiglu", [](const Target& on, DType dtype, Size rows, Size cols, T gate_up, T y) {
    launch(on, SwigluArgs{dtype, rows, cols, data(gate_up), stride(gate_up), data(y), stride(y)}, swiglu,
           thrust_swiglu);
  });
  m.def("quantize", [](const Target& on, DType dtype, DType format, Scaling scaling, Size rows, Size cols, T x, T q,
                       T scale, const OptionalTensor& amax) {
    const QuantizeArgs args{dtype,
                            format,
                            scaling,
                            rows,
                            cols,
                            data(x),
                            stride(x),
                            data(q),
                            stride(q),
                            data<float>(scale),
                            data<float>(amax)};
    launch(on, args, quantize, thrust_quantize, {.on_host = thrust_quantize_workspace(rows, cols)});
  });
}

void bind_gemms(nb::module_& module) {
  using T = const Tensor&;
  module.def(
      "gemm", [](const Target& on, DType dtype, Size m, Size n, Size k, T x, T w, const OptionalTensor& bias, T y) {
        launch(on, GemmArgs{dtype, m, n, k, data(x), stride(x), data(w), stride(w), data(y), stride(y), {}, data(bias)},
               gemm, kProductOnHost);
      });
  module.def("gemm_fp8", [](const Target& on, DType dtype, Scaling scaling, Size m, Size n, Size k, T x, T x_scale, T w,
                            T w_scale, const OptionalTensor& bias, T y) {
    const GemmFp8Args args{.dtype = dtype,
                           .scaling = scaling,
                           .m = m,
                           .n = n,
                           .k = k,
                           .x = data(x),
                           .x_stride = stride(x),
                           .x_scale = data<float>(x_scale),
                           .w = data(w),
                           .w_stride = stride(w),
                           .w_scale = data<float>(w_scale),
                           .y = data(y),
                           .y_stride = stride(y),
                           .bias = data(bias),
                           .w_scale_stride = scaling == Scaling::kBlock ? stride(w_scale) : 0};
    launch(on, args, gemm_fp8, kProductOnHost);
  });
  module.def("batched_gemm", [](const Target& on, DType dtype, Size heads, Size m, Size n, Size k, T x, T w, T y) {
    launch(on, BatchedGemmArgs{dtype, heads, m, n, k, data(x), stride(x), data(w), stride(w), data(y), stride(y)},
           batched_gemm, kProductOnHost);
  });
  module.def("sparse_gemv", [](const Target& on, DType dtype, Size n, Size k, T x, T w, T y, float threshold) {
    launch(on, SparseGemvArgs{dtype, n, k, data(x), data(w), stride(w), data(y), threshold}, sparse_gemv,
           [](const SparseGemvArgs& args, Executor /*host*/) {
             sparse_gemv_on_host(args);
             return cudaSuccess;
           });
  });
}

/// Of [batch, tokens, heads, dim].
RopeHeads rope_heads(Size heads, const Tensor& in, const Tensor& out) {
  const auto strides = [](const Tensor& t) { return HeadStrides{stride(t, 2), stride(t, 1), stride(t, 0)}; };
  return {heads, data(in), strides(in), data(out), strides(out)};
}

void bind_attention_ops(nb::module_& m) {
  using T = const Tensor&;
  using Optional = const OptionalTensor&;
  m.def("rope", [](const Target& on, DType dtype, RopeStyle style, Size batch, Size tokens, Size q_heads, Size kv_heads,
                   Size dim, Size table_rows, Size rotary, T q, T k, T q_out, T k_out, T positions, T cos_sin) {
    const RopeArgs args{.dtype = dtype,
                        .style = style,
                        .batch = batch,
                        .tokens = tokens,
                        .dim = dim,
                        .rotary = rotary,
                        .q = rope_heads(q_heads, q, q_out),
                        .k = rope_heads(kv_heads, k, k_out),
                        .positions = data<std::int32_t>(positions),
                        .cos_sin = data<float>(cos_sin),
                        .table_rows = table_rows};
    launch(on, args, rope, thrust_rope);
  });
  m.def("attention", [](const Target& on, DType dtype, bool prefill, Size batch, Size context, Size q_rows,
                        Size q_heads, Size kv_heads, Size dim, Size v_dim, Size page_size, Size queries, Size window,
                        float scale, float softcap, T q, T k, T v, Optional page_table, Optional lengths,
                        Optional q_starts, Optional sinks, Optional k_scale, Optional v_scale, T y, Optional lse) {
    const AttentionArgs args{
        .dtype = dtype,
        .prefill = prefill,
        .batch = batch,
        .context = context,
        .q_heads = q_heads,
        .kv_heads = kv_heads,
        .dim = dim,
        .scale = scale,
        .q_rows = q_rows,
        .q = data(q),
        .q_stride = stride(q),
        .cache = {data(k), data(v), stride(k, 0), stride(k, 1), stride(k, 2), page_size, data<std::int32_t>(page_table),
                  stride(page_table), CacheStrides{stride(v, 0), stride(v, 1), stride(v, 2)}, k_scale.has_value(),
                  data<float>(k_scale), data<float>(v_scale)},
        .lengths = data<std::int32_t>(lengths),
        .q_starts = data<std::int32_t>(q_starts),
        .y = data(y),
        .y_stride = stride(y),
        .v_dim = v_dim,
        .queries = queries,
        .window = window,
        .softcap = softcap,
        .sinks = data<float>(sinks),
        .lse = data<float>(lse)};
    UnfusedAttention unfused(dtype);
    const auto on_host = [&](const AttentionArgs& a, Executor host) {
      lse_on_host(a);
      return unfused(a, host);
    };
    launch(on, args, attention, on_host, {attention_workspace_bytes(args), unfused.workspace_bytes(args)});
  });
  m.def("merge_attention", [](const Target& on, DType dtype, Size rows, Size heads, Size dim, T y_a, T lse_a, T y_b,
                              T lse_b, T y, T lse) {
    const auto part = [](T own, T own_lse) { return AttentionPart{data(own), stride(own), data<float>(own_lse)}; };
    launch(on,
           MergeAttentionArgs{
               dtype, rows, heads, dim, {part(y_a, lse_a), part(y_b, lse_b)}, data(y), stride(y), data<float>(lse)},
           merge_attention, [](const MergeAttentionArgs& args, Executor /*host*/) {
             merge_attention_on_host(args);
             return cudaSuccess;
           });
  });
}

ExpertMatrices experts_of(const Tensor& w, const OptionalTensor& scale, const OptionalTensor& bias) {
  return {data(w), stride(w), data<float>(scale), data(bias)};
}

void bind_moe_ops(nb::module_& module) {
  using T = const Tensor&;
  using Optional = const OptionalTensor&;
  static constexpr auto kPerExpert = [](const auto& args, Executor host) { return PerExpertGemms()(args, host); };
  module.def("moe_route", [](const Target& on, DType dtype, Scoring scoring, Size tokens, Size experts, Size top,
                             T logits, Optional bias, Size groups, Size keep, Size group_best, bool renormalize,
                             float scale, T ids, T weights) {
    const MoeRouteArgs args{dtype,
                            scoring,
                            tokens,
                            experts,
                            top,
                            data(logits),
                            stride(logits),
                            data<float>(bias),
                            groups,
                            keep,
                            group_best,
                            renormalize,
                            scale,
                            data<std::int32_t>(ids),
                            data<float>(weights)};
    launch(on, args, moe_route, thrust_moe_route, {.on_host = thrust_moe_route_workspace(args)});
  });
  module.def("grouped_gemm", [](const Target& on, DType dtype, Size m, Size experts, Size n, Size k, T counts, T x,
                                Optional x_scale, T w, Optional w_scale, Optional bias, T y) {
    const GroupedGemmArgs args{dtype,
                               w_scale ? WeightFormat::kFp8 : WeightFormat::kPlain,
                               experts,
                               m,
                               n,
                               k,
                               data<std::int32_t>(counts),
                               0,
                               data(x),
                               stride(x),
                               data<float>(x_scale),
                               experts_of(w, w_scale, bias),
                               data(y),
                               stride(y)};
    launch(on, args, grouped_gemm, kPerExpert, {.on_host = PerExpertGemms::workspace_bytes(args)});
  });
  module.def("moe",
             [](const Target& on, DType dtype, Activation activation, Size tokens, Size top, Size experts, Size hidden,
                Size inter, T x, T ids, T weights, Size first_expert, T gate_up, Optional gate_up_scale,
                Optional gate_up_bias, T down, Optional down_scale, Optional down_bias, T y) {
               const MoeArgs args{dtype,
                                  down_scale ? WeightFormat::kFp8 : WeightFormat::kPlain,
                                  activation,
                                  tokens,
                                  experts,
                                  top,
                                  hidden,
                                  inter,
                                  data(x),
                                  stride(x),
                                  data<std::int32_t>(ids),
                                  data<float>(weights),
                                  first_expert,
                                  experts_of(gate_up, gate_up_scale, gate_up_bias),
                                  experts_of(down, down_scale, down_bias),
                                  data(y),
                                  stride(y)};
               launch(on, args, moe, kPerExpert, {moe_workspace_bytes(args), PerExpertGemms::workspace_bytes(args)});
             });
}

void bind_delta_net_ops(nb::module_& m) {
  using T = const Tensor&;
  m.attr("MAX_DELTA_DIM") = kMaxDeltaDim;
  m.def("causal_conv1d_decode",
        [](const Target& on, DType dtype, Size batch, Size channels, Size width, T x, T weight, T state, T slots, T y) {
          launch(on,
                 CausalConv1dArgs{dtype, batch, channels, width, data(x), stride(x), data(weight), data(state),
                                  data<std::int32_t>(slots), data(y), stride(y)},
                 causal_conv1d_decode, thrust_causal_conv1d);
        });
  m.def("gated_delta_decode",
        [](const Target& on, DType dtype, Size batch, Size k_heads, Size v_heads, Size dim, Size v_dim, T q, T k, T v,
           T a, T b, T a_log, T dt_bias, T state, T slots, T y, float eps) {
          const GatedDeltaArgs args{dtype,
                                    batch,
                                    k_heads,
                                    v_heads,
                                    dim,
                                    v_dim,
                                    data(q),
                                    stride(q),
                                    data(k),
                                    stride(k),
                                    data(v),
                                    stride(v),
                                    data(a),
                                    stride(a),
                                    data(b),
                                    stride(b),
                                    data<float>(a_log),
                                    data<float>(dt_bias),
                                    data<float>(state),
                                    data<std::int32_t>(slots),
                                    data(y),
                                    stride(y),
                                    eps};
          launch(on, args, gated_delta_decode, thrust_gated_delta);
        });
  m.def("gated_norm",
        [](const Target& on, DType dtype, Size tokens, Size heads, Size dim, T x, T gate, T weight, T y, float eps) {
          launch(on,
                 GatedNormArgs{dtype, tokens, heads, dim, data(x), stride(x), data(gate), stride(gate), data(weight),
                               data(y), stride(y), eps},
                 gated_norm, thrust_gated_norm, {.on_host = thrust_gated_norm_workspace(tokens, heads, dim)});
        });
}

void bind_logits_ops(nb::module_& m) {
  using T = const Tensor&;
  using Optional = const OptionalTensor&;
  m.attr("MAX_SAMPLE_COLS") = kMaxSampleCols;
  m.def("sample", [](const Target& on, DType dtype, Size rows, Size cols, T logits, T uniform, T ids,
                     Optional temperature, Optional top_k, Optional top_p, Optional min_p) {
    const SampleArgs args{dtype,
                          rows,
                          cols,
                          data(logits),
                          stride(logits),
                          data<float>(uniform),
                          data<std::int32_t>(ids),
                          data<float>(temperature),
                          data<std::int32_t>(top_k),
                          data<float>(top_p),
                          data<float>(min_p)};
    launch(on, args, sample, [](const SampleArgs& a, Executor /*host*/) {
      sample_on_host(a);
      return cudaSuccess;
    });
  });
  m.def("cross_entropy", [](const Target& on, DType dtype, Size rows, Size cols, T logits, T targets, T loss,
                            Optional grad_scale, std::int32_t ignore_index, float label_smoothing, float softcap) {
    const CrossEntropyArgs args{dtype,
                                rows,
                                cols,
                                data(logits),
                                stride(logits),
                                data<std::int32_t>(targets),
                                data<float>(loss),
                                data<float>(grad_scale),
                                ignore_index,
                                label_smoothing,
                                softcap};
    launch(on, args, cross_entropy, thrust_cross_entropy, {.on_host = thrust_cross_entropy_workspace(rows, cols)});
  });
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::enum_<DType>(module, "DType")
      .value("fp16", DType::kFp16)
      .value("bf16", DType::kBf16)
      .value("fp32", DType::kFp32)
      .value("int32", DType::kInt32)
      .value("e4m3", DType::kE4m3)
      .value("e5m2", DType::kE5m2)
      .value("uint8", DType::kUint8);
  nb::enum_<Scaling>(module, "Scaling")
      .value("tensor", Scaling::kTensor)
      .value("row", Scaling::kRow)
      .value("block", Scaling::kBlock);
  nb::enum_<RopeStyle>(module, "RopeStyle")
      .value("neox", RopeStyle::kNeox)
      .value("interleaved", RopeStyle::kInterleaved);
  nb::enum_<Scoring>(module, "Scoring").value("softmax", Scoring::kSoftmax).value("sigmoid", Scoring::kSigmoid);
  nb::enum_<Activation>(module, "Activation")
      .value("swiglu", Activation::kSwiglu)
      .value("geglu", Activation::kGeglu)
      .value("clamped", Activation::kClamped);
  bind_row_ops(module);
  bind_gemms(module);
  bind_attention_ops(module);
  bind_moe_ops(module);
  bind_w4a16_ops(module);
  bind_delta_net_ops(module);
  bind_logits_ops(module);
  bind_fused_ops(module);
}

}  // namespace kernelmark::python
