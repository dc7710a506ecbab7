// The implementations of bench_fused. bench/fused/checks.cu has the checks.
#include <memory>

#include "baselines/fused/unfused.h"
#include "bench/bench_fused.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/fused/checks.h"
#include "bench/harness/device/cuda_check.h"

namespace kernelmark::bench {
namespace {

float eps_in(const OperandSet& set) { return static_cast<float>(set.problem->parameters.at("eps")); }

FusedGemmArgs fused_gemm_sizes(const Case& c) {
  return {.dtype = c.dtype, .m = c.size("m"), .n = c.size("n"), .k = c.size("k"), .activation = activation_of(c)};
}

FusedGemmArgs fused_gemm_args(const Case& c, const OperandSet& set) {
  FusedGemmArgs a = fused_gemm_sizes(c);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.norm_weight = set.find("norm_weight");
  a.eps = eps_in(set);
  a.w = set["w"];
  a.w_stride = set.stride("w");
  a.bias = set.find("bias");
  a.residual = set.find("residual");
  a.residual_stride = a.residual != nullptr ? set.stride("residual") : 0;
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

RopeStyle style_of(const Case& c) { return c.word("style") == "neox" ? RopeStyle::kNeox : RopeStyle::kInterleaved; }

RopeCacheArgs rope_cache_args(const Case& c, const OperandSet& set) {
  const auto heads = [&](const std::string& name, std::int64_t count) {
    const std::int64_t dim = set.operand(name + "_out").cols / count;
    const std::int64_t slot = set.stride(name + "_out");
    return RopeCacheHeads{.heads = count,
                          .dim = dim,
                          .in = set.find(name),
                          .in_stride = set.find(name) != nullptr ? set.stride(name) : 0,
                          .norm_weight = set.find(name + "_norm"),
                          .out = set[name + "_out"],
                          .out_strides = {kRopeCachePage * slot, dim, slot},
                          .fp8_scale = static_cast<const float*>(set.find(name + "_scale"))};
  };
  return {.dtype = c.dtype,
          .tokens = c.size("tokens"),
          .q = heads("q", c.size("q_heads")),
          .k = heads("k", c.size("kv_heads")),
          .v = heads("v", c.size("kv_heads")),
          .eps = eps_in(set),
          .style = style_of(c),
          .rotary = set.operand("cos_sin").cols,
          .positions = static_cast<const std::int32_t*>(set["positions"]),
          .cos_sin = static_cast<const float*>(set["cos_sin"]),
          .table_rows = set.operand("cos_sin").rows,
          .slots = static_cast<const std::int32_t*>(set["slots"]),
          .page_size = kRopeCachePage,
          .options = set.options};
}

QkvRopeCacheArgs qkv_args(const Case& c, const OperandSet& set) {
  return {rope_cache_args(c, set), c.size("hidden"), set["x"],   set.stride("x"), set.find("norm_weight"), set["w"],
          set.stride("w"),         set.find("bias"), set.options};
}

AddRmsNormQuantizeArgs norm_quantize_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .scaling = scaling_of(c),
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .x = set["x"],
          .x_stride = set.stride("x"),
          .residual = set["residual"],
          .residual_stride = set.stride("residual"),
          .weight = set["weight"],
          .eps = eps_in(set),
          .q = set["q"],
          .q_stride = set.stride("q"),
          .scale = static_cast<float*>(set["scale"]),
          .options = set.options};
}

Refusal unserved_heads(const Case& c) {
  const std::int64_t dim = c.size("dim");
  const std::int64_t v_dim = c.size_or("latent", dim);
  if (std::max(c.size("q_heads"), c.size("kv_heads")) > kMaxRopeCacheHeads) return "it takes up to 32768 heads";
  if ((dim | v_dim) % 8 != 0 || std::max(dim, v_dim) > kMaxRopeCacheDim) return "a head is a multiple of 8, up to 512";
  if (rope_cache_turns(style_of(c), c.size_or("rotary", dim))) return {};
  return "it turns up to 256 dimensions: a multiple of 16, or of 8 if interleaved";
}

Refusal unserved_gemm(const Case& c, const std::string& tokens, const std::string& k) {
  if (const Refusal refusal = at_most(tokens, kMaxFusedGemmTokens)(c)) return refusal;
  return c.size("norm") == 1 ? at_most(k, kMaxFusedNormCols)(c) : Refusal{};
}

/// Ours, and the same in separate passes round cuBLASLt or the loops.
template <class Args>
std::vector<Implementation<Args>> beside_unfused(const Implementation<Args>& ours, Args (*sizes)(const Case&),
                                                 const OpSpec& spec) {
  using baselines::UnfusedGemm;
  const auto workspace = [sizes](const Case& c) { return UnfusedGemm::workspace_bytes(sizes(c)); };
  const auto prepare = [](const Args& /*sample*/) -> Launch<Args> {
    return [unfused = std::make_shared<UnfusedGemm>()](const Args& args, cudaStream_t stream) {
      return (*unfused)(args, Executor::gpu(stream));
    };
  };
  return {ours,
          {.name = "cublaslt", .workspace = workspace, .prepare = prepare},
          {.name = "loop",
           .run_on_host = [](const Args& args) { KERNELMARK_CUDA(UnfusedGemm()(args, Executor::host())); },
           .workspace = workspace,
           .decline = too_slow_for_a_loop(spec.problem)}};
}

}  // namespace

Op<FusedGemmArgs>& fused_gemm_op() {
  const auto decline = [](const Case& c) { return unserved_gemm(c, "m", "k"); };
  static Op<FusedGemmArgs> op(fused_gemm_spec(), {fused_gemm_args,
                                                  expect_fused_gemm,
                                                  {"cublaslt", "loop"},
                                                  beside_unfused<FusedGemmArgs>(
                                                      {.name = "kernelmark", .launch = fused_gemm, .decline = decline},
                                                      fused_gemm_sizes, fused_gemm_spec())});
  return op;
}

Op<QkvRopeCacheArgs>& qkv_rope_cache_op() {
  const auto sizes = [](const Case& c) {
    const RopeCacheHeads kv{c.size("kv_heads"), c.size("dim")};
    return QkvRopeCacheArgs{{c.dtype, c.size("tokens"), {c.size("q_heads"), kv.dim}, kv, kv}, c.size("hidden")};
  };
  const auto decline = [](const Case& c) {
    const Refusal refusal = unserved_heads(c);
    return refusal ? refusal : unserved_gemm(c, "tokens", "hidden");
  };
  static Op<QkvRopeCacheArgs> op(
      qkv_rope_cache_spec(),
      {qkv_args,
       expect_qkv,
       {"cublaslt", "loop"},
       beside_unfused<QkvRopeCacheArgs>({.name = "kernelmark", .launch = qkv_rope_cache, .decline = decline}, sizes,
                                        qkv_rope_cache_spec())});
  return op;
}

Op<RopeCacheArgs>& rope_cache_op() {
  const auto workspace = [](const Case& c) {
    return baselines::thrust_rope_cache_workspace(
        {.tokens = c.size("tokens"), .q = {c.size("q_heads")}, .k = {c.size("kv_heads")}});
  };
  static Op<RopeCacheArgs> op(rope_cache_spec(),
                              {rope_cache_args,
                               expect_rope_cache,
                               {"thrust"},
                               {{.name = "kernelmark", .launch = rope_cache, .decline = unserved_heads},
                                thrust_implementation(baselines::thrust_rope_cache, workspace)}});
  return op;
}

Op<AddRmsNormQuantizeArgs>& add_rmsnorm_quantize_op() {
  const auto decline = [](const Case& c) {
    return c.size("cols") % 8 != 0 ? "its cols must be a multiple of 8" : at_most("cols", kMaxNormQuantizeCols)(c);
  };
  static Op<AddRmsNormQuantizeArgs> op(
      add_rmsnorm_quantize_spec(),
      {norm_quantize_args,
       expect_norm_quantize,
       {"thrust"},
       {{.name = "kernelmark", .launch = add_rmsnorm_quantize, .decline = decline},
        thrust_implementation(baselines::thrust_norm_quantize,
                              by_rows_and_cols(baselines::thrust_norm_quantize_workspace))}});
  return op;
}

Ops fused_ops() {
  return {fused_gemm_op().any(), rope_cache_op().any(), qkv_rope_cache_op().any(), add_rmsnorm_quantize_op().any()};
}

}  // namespace kernelmark::bench
