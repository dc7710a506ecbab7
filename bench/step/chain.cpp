#include "bench/step/chain.h"

#include <cmath>

#include "bench/step/linear_chain.h"

namespace kernelmark::bench {
namespace {

/// Goes through the model as its forward() does.
class ChainBuilder {
 public:
  ChainBuilder(const StepLayout& layout, const OperandSet& set, ChainStyle style)
      : s_(layout), m_(layout.model), set_(set), style_(style), chain_(layout, set, style) {}

  Chain build() && {
    chain_.add(baselines::EmbedArgs{s_.dtype, s_.batch, m_.hidden, set_["embedding"], integers("tokens"),
                                    chain_.residual().data});
    for (const StepLayer& layer : s_.layers) {
      std::visit([&](const auto& mixer) { add(mixer, layer.mixer_norms); }, layer.mixer);
      std::visit([&](const auto& mlp) { add(mlp, layer.mlp_norms); }, layer.mlp);
    }
    chain_.project_into(s_.lm_head, chain_.normalize_residual(s_.final_norm, {&s_.lm_head}),
                        {set_["logits"], s_.lm_head.n});
    chain_.add(sampler_of(s_, set_));
    return std::move(chain_).finish();
  }

 private:
  void add(const AttentionLayer& l, const BlockNorms& norms) {
    const std::int64_t dim = l.k.dim;
    const std::int64_t q_cols = l.heads * dim;
    const StepRows q = chain_.rows("queries", q_cols);
    const StepRows qkv = project_to_cache(l, chain_.normalize_residual(norms.input, {&l.qkv}), q);
    AttentionArgs attend = attention_args(q, l.heads, l.k, l.v, dim, dim);
    attend.sinks = floats(l.sinks);
    attend.softcap = static_cast<float>(m_.softcap);
    chain_.add(attend);
    if (m_.output_gate) {
      const StepRows gate = qkv.from(l.qkv.n - q_cols);
      chain_.add(baselines::GateAddArgs{s_.dtype, s_.batch, q_cols, attend.y, gate.data, gate.stride});
    }
    chain_.project_onto_residual(l.o, {attend.y, attend.y_stride}, norms.output);
  }

  /// Returns the projection, unless that is never stored.
  StepRows project_to_cache(const AttentionLayer& l, const StepInput& x, StepRows q) {
    const std::int64_t dim = l.k.dim;
    const bool is_one_kernel = chain_.fuses(l.qkv) && !l.q_norm && !l.v_norm && !m_.output_gate;
    const StepRows qkv = is_one_kernel ? StepRows{} : chain_.project(l.qkv, x);
    const auto heads = [&](std::int64_t first, std::int64_t count, const LayerPart& norm) {
      return is_one_kernel ? RopeCacheHeads{count, dim} : heads_in(qkv, first * dim, count, dim, norm);
    };
    RopeCacheArgs write = rope_args(l.rope);
    write.q = heads(0, l.heads, l.q_norm);
    write.q.out = q.data;
    write.q.out_strides = {0, dim, q.stride};
    write.k = to_cache(heads(l.heads, l.k.heads, l.k_norm), l.k);
    write.v = to_cache(heads(l.heads + l.k.heads, l.v.heads, l.v_norm), l.v);
    if (is_one_kernel) {
      chain_.add(
          QkvRopeCacheArgs{write, l.qkv.k, x.rows.data, x.rows.stride, x.pending_norm, l.qkv.part.in(set_), l.qkv.k});
    } else {
      chain_.add(write);
    }
    return qkv;
  }

  void add(const LatentLayer& l, const BlockNorms& norms) {
    const LatentAttention sizes = m_.latent.value_or(LatentAttention{});
    const std::int64_t dim = l.cache.dim;
    const StepInput x = chain_.normalize_residual(norms.input, {&l.kv_a, l.q_norm ? nullptr : &l.q});
    const StepRows latents = chain_.project(l.kv_a, x);
    const StepRows q = chain_.project(l.q, l.q_norm ? chain_.normalize(latents, sizes.q_rank, l.q_norm, {&l.q}) : x);

    const StepRows absorbed = chain_.rows("queries", l.heads * dim);
    StepInput latent{latents.from(sizes.q_rank), l.kv_norm.in(set_)};
    if (!style_.fused) latent = chain_.normalize(latent.rows, sizes.kv_rank, l.kv_norm, {}, /*needs_rows=*/true);
    RopeCacheArgs write = rope_args(l.rope);
    write.q = heads_in(q, l.heads * sizes.nope_dim, l.heads, sizes.rope_dim);
    write.q.out = absorbed.from(sizes.kv_rank).data;
    write.q.out_strides = {0, dim, absorbed.stride};
    write.k = to_cache(heads_in(latents, sizes.q_rank + sizes.kv_rank, 1, sizes.rope_dim), l.cache, sizes.kv_rank);
    write.v = to_cache(heads_in(latent.rows, 0, 1, sizes.kv_rank), l.cache);
    write.v.norm_weight = latent.pending_norm;
    chain_.add(write);
    chain_.add(per_head(l.q_absorb, l.heads, q, absorbed, dim));

    const AttentionArgs attend = attention_args(absorbed, l.heads, l.cache, l.cache, m_.head_dim, sizes.kv_rank);
    chain_.add(attend);
    const StepRows values = chain_.rows("values", l.v_absorb.n);
    chain_.add(per_head(l.v_absorb, l.heads, {attend.y, attend.y_stride}, values, sizes.v_dim));
    chain_.project_onto_residual(l.o, values, norms.output);
  }

  void add(const DeltaLayer& l, const BlockNorms& norms) {
    const StepInput x = chain_.normalize_residual(norms.input, {&l.qkvz, &l.ba});
    const StepRows qkvz = chain_.project(l.qkvz, x);
    const StepRows ba = chain_.project(l.ba, x);
    const StepRows qkv = chain_.rows("convolved", l.channels());
    chain_.add(CausalConv1dArgs{s_.dtype, s_.batch, l.channels(), l.net.conv_width, qkvz.data, qkvz.stride,
                                l.conv_weight.in(set_), l.conv_state.in(set_), integers("sequences"), qkv.data,
                                qkv.stride});
    const StepRows y = chain_.rows("recalled", l.value_cols());
    chain_.add(GatedDeltaArgs{.dtype = s_.dtype,
                              .batch = s_.batch,
                              .k_heads = l.net.k_heads,
                              .v_heads = l.net.v_heads,
                              .dim = l.net.k_dim,
                              .v_dim = l.net.v_dim,
                              .q = qkv.data,
                              .q_stride = qkv.stride,
                              .k = qkv.from(l.key_cols()).data,
                              .k_stride = qkv.stride,
                              .v = qkv.from(2 * l.key_cols()).data,
                              .v_stride = qkv.stride,
                              .a = ba.from(l.net.v_heads).data,
                              .a_stride = ba.stride,
                              .b = ba.data,
                              .b_stride = ba.stride,
                              .a_log = floats(l.a_log),
                              .dt_bias = floats(l.dt_bias),
                              .state = floats(l.state),
                              .slots = integers("sequences"),
                              .y = y.data,
                              .y_stride = y.stride});
    const StepRows gated = chain_.rows("values", l.value_cols());
    chain_.add(GatedNormArgs{s_.dtype, s_.batch, l.net.v_heads, l.net.v_dim, y.data, y.stride,
                             qkvz.from(l.channels()).data, qkvz.stride, l.norm.in(set_), gated.data, gated.stride,
                             static_cast<float>(m_.norm_eps)});
    chain_.project_onto_residual(l.o, gated, norms.output);
  }

  void add(const DenseMlp& l, const BlockNorms& norms) {
    const StepInput x = chain_.normalize_residual(norms.input, {&l.gate_up});
    chain_.project_onto_residual(l.down, chain_.project_gated(l, x), norms.output);
  }

  void add(const ExpertsMlp& l, const BlockNorms& norms) {
    const StepInput x =
        chain_.normalize_residual(norms.input, {l.shared ? &l.shared->gate_up : nullptr}, /*needs_rows=*/true);
    const StepRows logits = chain_.project(l.router, x);
    MoeRouteArgs route = l.route;
    route.logits = logits.data;
    route.logits_stride = logits.stride;
    route.bias = floats(l.router_bias);
    route.ids = static_cast<std::int32_t*>(l.picks.in(set_));
    route.weights = static_cast<float*>(chain_.buffer("routing", s_.batch * route.top * size_of(DType::kFp32)));
    chain_.add(route);

    StepRows y = chain_.rows("experts", m_.hidden);
    MoeArgs moe = l.moe;
    if (style_.for_baselines && is_4_bits(moe.format)) moe.format = WeightFormat::kPlain;
    moe.x = x.rows.data;
    moe.x_stride = x.rows.stride;
    moe.ids = static_cast<const std::int32_t*>(l.ids.in(set_));
    moe.weights = route.weights;
    moe.gate_up = l.gate_up.in(set_);
    moe.down = l.down.in(set_);
    moe.y = y.data;
    moe.y_stride = y.stride;
    chain_.add(moe);

    if (l.shared) {
      const StepRows gate = l.shared_gate ? chain_.project(*l.shared_gate, x) : StepRows{};
      y = chain_.project(l.shared->down, {chain_.project_gated(*l.shared, x)});
      chain_.add(baselines::GateAddArgs{s_.dtype, s_.batch, m_.hidden, y.data, gate.data, gate.stride,
                                        /*gates_whole_rows=*/true, moe.y});
    }
    chain_.add_to_residual(y, norms.output);
  }

  /// The heads from column `first` on. A separate norm needs evenly spaced rows, so it also takes the heads between
  /// them.
  RopeCacheHeads heads_in(StepRows x, std::int64_t first, std::int64_t heads, std::int64_t dim,
                          const LayerPart& norm = {}) {
    if (!norm || style_.fused) return {heads, dim, x.from(first).data, x.stride, norm.in(set_)};
    const StepRows y = chain_.rows("normed " + norm.operand, x.stride);
    const std::int64_t rows = (s_.batch - 1) * (x.stride / dim) + heads;
    chain_.add(RmsNormArgs{s_.dtype, rows, dim, x.from(first).data, dim, norm.in(set_), y.data, dim,
                           static_cast<float>(m_.norm_eps)});
    return {heads, dim, y.data, y.stride};
  }

  /// Into the last slot, from column `first` on. A sequence is a page of that one slot.
  [[nodiscard]] RopeCacheHeads to_cache(RopeCacheHeads heads, const StepCache& cache, std::int64_t first = 0) const {
    const std::int64_t element = s_.kv_scale ? 1 : size_of(s_.dtype);
    heads.out = static_cast<std::byte*>(cache.part.in(set_)) + ((cache.keys - 1) * cache.dim + first) * element;
    heads.out_strides = strides_of(cache);
    heads.fp8_scale = floats(s_.kv_scale);
    return heads;
  }

  [[nodiscard]] RopeCacheArgs rope_args(const StepRope& rope) const {
    return {.dtype = s_.dtype,
            .tokens = s_.batch,
            .eps = static_cast<float>(m_.norm_eps),
            .style = m_.rope.interleaved ? RopeStyle::kInterleaved : RopeStyle::kNeox,
            .rotary = rope.rotary,
            .positions = integers("positions"),
            .cos_sin = floats(rope.cos_sin),
            .table_rows = s_.context,
            .slots = integers("sequences"),
            .page_size = 1};
  }

  AttentionArgs attention_args(StepRows q, std::int64_t heads, const StepCache& k, const StepCache& v,
                               std::int64_t scale_dim, std::int64_t v_dim) {
    const StepRows y = chain_.rows("attended", heads * v_dim);
    const auto [page, head, slot] = strides_of(k);
    return {.dtype = s_.dtype,
            .batch = s_.batch,
            .context = k.keys,
            .q_heads = heads,
            .kv_heads = k.heads,
            .dim = k.dim,
            .scale = 1 / std::sqrt(static_cast<float>(scale_dim)),
            .q_rows = s_.batch,
            .q = q.data,
            .q_stride = q.stride,
            .cache = {.k = k.part.in(set_),
                      .v = v.part.in(set_),
                      .page_stride = page,
                      .head_stride = head,
                      .slot_stride = slot,
                      .page_size = k.keys,
                      .is_fp8 = static_cast<bool>(s_.kv_scale),
                      .k_scale = floats(s_.kv_scale),
                      .v_scale = floats(s_.kv_scale)},
            .y = y.data,
            .y_stride = y.stride,
            .v_dim = v_dim != k.dim ? v_dim : 0};
  }

  [[nodiscard]] BatchedGemmArgs per_head(const StepMatrix& w, std::int64_t heads, StepRows x, StepRows y,
                                         std::int64_t y_head_stride) const {
    return {s_.dtype,        heads, s_.batch, w.n / heads, w.k, x.data,       x.stride,
            w.part.in(set_), w.k,   y.data,   y.stride,    {},  y_head_stride};
  }

  static CacheStrides strides_of(const StepCache& c) { return {c.heads * c.keys * c.dim, c.keys * c.dim, c.dim}; }

  [[nodiscard]] const std::int32_t* integers(const char* name) const {
    return static_cast<const std::int32_t*>(set_[name]);
  }
  [[nodiscard]] float* floats(const LayerPart& part) const { return static_cast<float*>(part.in(set_)); }

  const StepLayout& s_;
  const Model& m_;
  const OperandSet& set_;
  ChainStyle style_;
  LinearChain chain_;
};

}  // namespace

Chain chain_of(const StepLayout& layout, const OperandSet& set, ChainStyle style) {
  return ChainBuilder(layout, set, style).build();
}

SampleArgs sampler_of(const StepLayout& layout, const OperandSet& set) {
  return {.dtype = layout.dtype,
          .rows = layout.batch,
          .cols = layout.lm_head.n,
          .logits = set["logits"],
          .logits_stride = layout.lm_head.n,
          .uniform = static_cast<const float*>(set["uniform"]),
          .token_ids = static_cast<std::int32_t*>(set["token_ids"]),
          .top_k = static_cast<const std::int32_t*>(set["top_k"]),
          .top_p = static_cast<const float*>(set["top_p"])};
}

}  // namespace kernelmark::bench
