#include "bench/step/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/bench_moe.h"
#include "bench/bench_rope.h"
#include "bench/family.h"
#include "bench/model/weights.h"
#include "bench/moe/routing.h"
#include "bench/w4a16/axes.h"
#include "kernelmark/delta_net.h"
#include "kernelmark/fused.h"
#include "kernelmark/logits.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kMaxStepLayers = 1024;

// The root mean squares of random activations. Weights are drawn so that each projection's result has 1, and so that
// all blocks together add about as much to the residual as the embedding has.
constexpr float kCacheRms = 1.5F;
constexpr float kGatedRms = 0.6F;

/// A static FP8 scale that leaves room for 14 times such a value.
constexpr float kStaticScale = 1.0F / 32;

Refusal uncovered_part(const Model& m) {
  const auto kinds = layer_kinds(m);
  const auto any_layer = [&](const auto& has) {
    return std::ranges::any_of(kinds, [&](const auto& kind) { return has(kind.first); });
  };
  const std::vector<std::pair<bool, const char*>> parts = {
      {m.layer_norm, "LayerNorm"},
      {m.input_norms != 2, "a layer without a norm before each block"},
      {!m.gated_mlp || (m.activation != "silu" && m.activation != "gelu"), "an MLP other than SwiGLU and GeGLU"},
      {m.qk_norm && m.qk_norm_is_wide, "a q/k norm across heads"},
      {m.alibi, "ALiBi"},
      {m.indexer.has_value(), "sparse attention"},
      {m.per_layer_inputs.has_value(), "an embedding for each layer"},
      {any_layer([](const Layer& l) { return l.shares_kv || l.k_is_v; }), "a layer that shares keys or values"},
      {any_layer([](const Layer& l) { return l.has_dense_mlp == l.has_experts; }),
       "a layer with both a dense MLP and experts, or neither"}};
  for (const auto& [has, what] : parts) {
    if (has) return fmt::format("{} is not covered in a whole step", what);
  }
  return {};
}

std::vector<Layer> first_layers(const Model& m, std::int64_t count) {
  if (std::ssize(m.layer_list) == m.layers) return {m.layer_list.begin(), m.layer_list.begin() + count};
  std::vector<Layer> layers;
  for (const auto& [layer, alike] : layer_kinds(m))
    layers.insert(layers.end(), std::min(alike, count - std::ssize(layers)), layer);
  return layers;
}

class LayoutBuilder {
 public:
  LayoutBuilder(const Case& c, StepLayout& out, std::int64_t layers)
      : c_(c), out_(out), m_(out.model), block_rms_(1 / std::sqrt(2 * static_cast<float>(layers))) {}

  void add_input() {
    const std::int64_t vocab = padded_vocab(m_) / m_.tp;
    require(vocab <= kMaxSampleCols, "the sampler takes up to 2^19 logits");
    share(per_sequence("tokens", DType::kInt32, {0, static_cast<float>(vocab - 1)}));
    Operand positions = per_sequence("positions", DType::kInt32);
    positions.given.assign(out_.batch, static_cast<std::int32_t>(out_.context - 1));
    share(positions);
    Operand sequences = per_sequence("sequences", DType::kInt32);
    sequences.given.resize(out_.batch);
    std::iota(sequences.given.begin(), sequences.given.end(), 0);
    share(sequences);
    share({"embedding", OperandKind::kTable, c_.dtype, vocab, m_.hidden, with_rms(1),
           std::min(out_.batch, vocab) * m_.hidden});
    if (c_.find("kv") != nullptr) out_.kv_scale = share(static_scale("kv_scale"));
    if (m_.quantization && m_.quantization->scaling == "tensor") out_.x_scale = share(static_scale("x_scale"));
  }

  void add_layer(const Layer& layer) {
    layer_ = layer;
    StepLayer added{block_norms(), AttentionLayer{}, block_norms(), DenseMlp{}};
    if (layer.mixer == Mixer::kDeltaNet) {
      added.mixer = delta_net(m_.delta_net.value_or(DeltaNet{}));
    } else if (m_.latent) {
      added.mixer = latent_attention(*m_.latent);
    } else {
      added.mixer = attention();
    }
    if (layer.has_experts && m_.experts) {
      added.mlp = experts(*m_.experts);
    } else {
      added.mlp = mlp("", layer.dense_width.value_or(m_.dense_width));
    }
    out_.layers.push_back(std::move(added));
  }

  void add_output() {
    constexpr float kLogitRms = 2;
    layer_ = {};
    out_.final_norm = norm("norm", m_.hidden);
    const std::int64_t vocab = padded_vocab(m_) / m_.tp;
    out_.lm_head = matrix("lm_head", vocab, m_.hidden, kLogitRms, m_.quantization && m_.quantization->lm_head);
    share(per_sequence("uniform", DType::kFp32, {0, 0.999F}));
    share(per_sequence("top_k", DType::kInt32, {50, 50}));
    share(per_sequence("top_p", DType::kFp32, {0.9F, 0.9F}));
    share({"logits", OperandKind::kOutput, c_.dtype, out_.batch, vocab});
    share({"token_ids", OperandKind::kOutput, DType::kInt32, 1, out_.batch});
  }

 private:
  AttentionLayer attention() {
    const std::int64_t heads = local_heads(m_);
    const std::int64_t kv_heads = local_kv_heads_in(m_, layer_);
    const std::int64_t dim = layer_.head_dim.value_or(m_.head_dim);
    require(dim % 16 == 0 && dim <= 256, "a head must be a multiple of 16, up to 256");
    const bool has_norms = m_.qk_norm && (layer_.has_rope || !m_.qk_norm_only_with_rope);
    const auto norm_if = [&](bool has, const char* name) { return has ? norm(name, dim) : LayerPart{}; };
    out_.flops += 4 * static_cast<double>(out_.batch * heads) * static_cast<double>(live_keys() * dim);
    return {.heads = heads,
            .qkv = matrix("qkv", ((m_.output_gate ? 2 : 1) * heads + 2 * kv_heads) * dim, m_.hidden),
            .q_norm = norm_if(has_norms, "q_norm"),
            .k_norm = norm_if(has_norms, "k_norm"),
            .v_norm = norm_if(m_.v_norm, "v_norm"),
            .rope = rope(),
            .k = cache("k_cache", kv_heads, dim),
            .v = cache("v_cache", kv_heads, dim),
            .sinks = m_.sinks ? weights("sinks", DType::kFp32, 1, heads, {0, 2}) : LayerPart{},
            .o = matrix("o", m_.hidden, heads * dim, block_rms_ / attended_rms())};
  }

  LatentLayer latent_attention(const LatentAttention& l) {
    const std::int64_t heads = local_heads(m_);
    const std::int64_t dim = l.kv_rank + l.rope_dim;
    require(attention_serves({.dtype = c_.dtype,
                              .batch = 1,
                              .context = 1,
                              .q_heads = heads,
                              .kv_heads = 1,
                              .dim = dim,
                              .v_dim = l.kv_rank}) &&
                (l.nope_dim | l.v_dim) % 8 == 0,
            "the library has no kernel for this size of latent attention");
    const auto gain = static_cast<float>(std::sqrt(static_cast<double>(l.nope_dim) / static_cast<double>(l.kv_rank)));
    out_.flops += 2 * static_cast<double>(out_.batch * heads) * static_cast<double>(live_keys() * (dim + l.kv_rank));
    return {.heads = heads,
            .kv_a = matrix(l.q_rank > 0 ? "qkv_a" : "kv_a", l.q_rank + dim, m_.hidden),
            .q_norm = l.q_rank > 0 ? norm("q_norm", l.q_rank) : LayerPart{},
            .q = matrix(l.q_rank > 0 ? "q_b" : "q", heads * m_.head_dim, l.q_rank > 0 ? l.q_rank : m_.hidden),
            .kv_norm = norm("kv_norm", l.kv_rank),
            .rope = rope(),
            .cache = cache("latent_cache", 1, dim),
            .q_absorb = matrix("q_absorb", heads * l.kv_rank, l.nope_dim, gain, /*may_be_quantized=*/false),
            .v_absorb = matrix("v_absorb", heads * l.v_dim, l.kv_rank, 1 / attended_rms(), /*may_be_quantized=*/false),
            .o = matrix("o", m_.hidden, heads * l.v_dim, block_rms_)};
  }

  DeltaLayer delta_net(const DeltaNet& net) {
    DeltaLayer d{.net = {net.k_heads / m_.tp, net.v_heads / m_.tp, net.k_dim, net.v_dim, net.conv_width}};
    require(net.k_dim <= kMaxDeltaDim && net.conv_width >= 2 && (d.key_cols() | d.value_cols()) % 8 == 0,
            "the library has no kernel for this size of delta net");
    const auto state = [&](const char* name, DType dtype, std::int64_t rows, std::int64_t cols, float rms) {
      return out_.operands.add({{name, OperandKind::kInOut, dtype, out_.batch * rows, cols, with_rms(rms)}});
    };
    d.qkvz = matrix("delta_qkvz", d.channels() + d.value_cols(), m_.hidden);
    d.ba = matrix("delta_ba", 2 * d.net.v_heads, m_.hidden, 1, /*may_be_quantized=*/false);
    d.conv_weight = weights("conv_weight", c_.dtype, d.channels(), net.conv_width,
                            with_rms(1 / std::sqrt(static_cast<float>(net.conv_width))));
    d.conv_state = state("conv_state", c_.dtype, net.conv_width - 1, d.channels(), 1);
    d.a_log = weights("a_log", DType::kFp32, 1, d.net.v_heads, {-3, 0});
    d.dt_bias = weights("dt_bias", DType::kFp32, 1, d.net.v_heads, {-2, 0});
    d.state = state("delta_state", DType::kFp32, d.net.v_heads * net.k_dim, net.v_dim, 0.25F);
    d.norm = norm("delta_norm", net.v_dim);
    d.o = matrix("delta_o", m_.hidden, d.value_cols(), block_rms_ / kGatedRms);
    out_.flops += 7 * static_cast<double>(out_.batch * net.k_dim) * static_cast<double>(d.value_cols());
    return d;
  }

  DenseMlp mlp(const std::string& prefix, std::int64_t whole_width) {
    const std::int64_t width = whole_width / m_.tp;
    return {m_.activation == "gelu" ? Activation::kGeglu : Activation::kSwiglu,
            matrix(prefix + "gate_up", 2 * width, m_.hidden),
            matrix(prefix + "down", m_.hidden, width, block_rms_ / kGatedRms)};
  }

  /// The case that bench_moe has of this layer.
  [[nodiscard]] Case case_of(const OpSpec& spec, bool quantized) const {
    const std::vector<LayerShape> shapes = spec.model_shapes(m_, out_.batch);
    const LayerShape& own = quantized ? shapes.front() : shapes.back();
    Case c{std::make_shared<Model>(m_), own.role, c_.dtype, out_.batch, own.shape};
    if (spec.fit_to_model) {
      if (c_.find("ep") != nullptr) c.shape.emplace_back("ep", c_.size("ep"));
      spec.fit_to_model(c);
    }
    return c;
  }

  ExpertsMlp experts(const Experts& e) {
    auto& known = expert_cases_[is_quantized("expert_down")];
    if (!known) {
      known = {case_of(moe_spec(), is_quantized("expert_down")), case_of(moe_route_spec(), false)};
      if (const Refusal refusal = moe_spec().decline(known->first)) require(false, *refusal);
    }
    if (out_.refusal) return {};
    const auto& [c, route] = *known;
    const RoutingLoad load(c);
    ExpertsMlp x{.route = moe_route_sizes(route), .moe = moe_sizes(c)};
    const auto matrices = [&, group = group_of(c)](const char* role, std::int64_t n, std::int64_t k, float gain) {
      out_.flops += 2 * static_cast<double>(load.rows() * n) * static_cast<double>(k);
      return out_.operands.add(
          {role, n, k, x.moe.format, Scaling::kBlock, group, load.local_experts(), load.active_experts(), e.clamped},
          c_.dtype, gain / std::sqrt(static_cast<float>(k)));
    };
    x.router = matrix("router", e.count, m_.hidden, 1, /*may_be_quantized=*/false);
    if (e.sigmoid) x.router_bias = weights("router_bias", DType::kFp32, 1, e.count, {-0.1F, 0.1F});
    x.picks = out_.operands.add({{"picks", OperandKind::kOutput, DType::kInt32, out_.batch, e.per_token}});
    x.ids = out_.operands.add({{.name = "ids",
                                .kind = OperandKind::kInput,
                                .dtype = DType::kInt32,
                                .rows = out_.batch,
                                .cols = e.per_token,
                                .generator = load.ids()}});
    const float sum_rms = kGatedRms * x.route.scale / std::sqrt(static_cast<float>(e.per_token));
    x.gate_up = matrices("expert_gate_up", 2 * x.moe.inter, m_.hidden, 1);
    x.down = matrices("expert_down", m_.hidden, x.moe.inter, block_rms_ / sum_rms);
    if (e.shared_width > 0) x.shared = mlp("shared_", e.shared_width);
    if (x.shared && e.shared_gate) x.shared_gate = matrix("shared_gate", 1, m_.hidden, 1, /*may_be_quantized=*/false);
    return x;
  }

  /// Its result is `gain` times as large as its input.
  StepMatrix matrix(const std::string& role, std::int64_t n, std::int64_t k, float gain = 1,
                    bool may_be_quantized = true) {
    StepMatrix m{.role = role, .n = n, .k = k};
    if (m_.quantization && may_be_quantized && is_quantized(role)) {
      const Quantization& stored = *m_.quantization;
      m.format = weight_format(c_);
      m.scaling = stored.scaling == "block" ? Scaling::kBlock
                  : stored.scaling == "row" ? Scaling::kRow
                                            : Scaling::kTensor;
      m.group = stored.group > 0 ? stored.group : k;
    }
    const int step = m.format == WeightFormat::kFp8 ? 16 : 8;
    const bool packs = !is_4_bits(m.format) || (n % 8 == 0 && packed_w4_bytes(m.tensors(c_.dtype).shape) > 0);
    if (k == 0 || k % step != 0 || !packs)
      require(false, fmt::format("its weights cannot hold {} [{}, {}]", role, n, k));
    if (out_.refusal) return m;
    out_.flops += 2 * static_cast<double>(out_.batch) * static_cast<double>(n) * static_cast<double>(k);
    return out_.operands.add(m, c_.dtype, gain / std::sqrt(static_cast<float>(k)));
  }

  BlockNorms block_norms() {
    return {norm("norm", m_.hidden), m_.output_norms ? norm("output_norm", m_.hidden, block_rms_) : LayerPart{}};
  }

  LayerPart norm(const char* name, std::int64_t cols, float gain = 1) {
    return weights(name, c_.dtype, 1, cols, {0.5F * gain, 1.5F * gain});
  }

  LayerPart weights(const char* name, DType dtype, std::int64_t rows, std::int64_t cols, Values values) {
    return out_.operands.add({{name, OperandKind::kWeight, dtype, rows, cols, values}});
  }

  StepRope rope() {
    const std::int64_t rotary = layer_.has_rope ? rotation_in(m_, layer_).rotary : 0;
    require(rope_cache_turns(m_.rope.interleaved ? RopeStyle::kInterleaved : RopeStyle::kNeox, rotary),
            "rope_cache cannot turn this many dimensions of a head");
    if (rotary == 0) return {};
    return {rotary, share(rope_angles("cos_sin", &m_, out_.context, rotary, 1))};
  }

  StepCache cache(const char* name, std::int64_t heads, std::int64_t dim) {
    const bool fp8 = static_cast<bool>(out_.kv_scale);
    return {heads, live_keys(), dim,
            out_.operands.add({{.name = name,
                                .kind = OperandKind::kInput,
                                .dtype = fp8 ? DType::kE4m3 : c_.dtype,
                                .rows = out_.batch * heads,
                                .cols = live_keys() * dim,
                                .values = with_rms(fp8 ? kCacheRms / kStaticScale : kCacheRms),
                                .appended_cols = dim}})};
  }

  [[nodiscard]] std::int64_t live_keys() const {
    if (layer_.window == 0) return out_.context;
    return layer_.mixer == Mixer::kChunkedAttention ? (out_.context - 1) % layer_.window + 1
                                                    : std::min(out_.context, layer_.window);
  }

  /// Normal scores of deviation s share their weight as keys / e^(s^2) equal ones would.
  [[nodiscard]] float attended_rms() const {
    return kCacheRms / std::sqrt(1 + static_cast<float>(live_keys()) / std::exp(kCacheRms * kCacheRms));
  }

  [[nodiscard]] bool is_quantized(const std::string& role) const {
    return std::ranges::count(layer_.unquantized, role) == 0;
  }

  [[nodiscard]] Operand per_sequence(const char* name, DType dtype, Values values = {}) const {
    return {name, OperandKind::kInput, dtype, 1, out_.batch, values};
  }

  static Operand static_scale(const char* name) {
    return {name, OperandKind::kWeight, DType::kFp32, 1, 1, {kStaticScale, kStaticScale}};
  }

  LayerPart share(const Operand& operand) { return out_.operands.share(operand); }

  void require(bool holds, const std::string& why) {
    if (!holds && !out_.refusal) out_.refusal = why;
  }

  const Case& c_;
  StepLayout& out_;
  const Model& m_;
  float block_rms_;
  Layer layer_;
  std::map<bool, std::optional<std::pair<Case, Case>>> expert_cases_;  ///< By whether they are quantized.
};

}  // namespace

StepLayout step_layout(const Case& c) {
  StepLayout out{.model = {}, .dtype = c.dtype, .batch = c.size("batch"), .context = c.size("context")};
  if (!c.model) {
    out.refusal = "a step is a model's: use --model with --batch and --context";
    return out;
  }
  out.model = with_weights(*c.model, c.find("weights") != nullptr ? c.word("weights") : "plain");
  const std::int64_t layers = c.size_or("layers", out.model.layers);
  out.refusal = layers > kMaxStepLayers ? Refusal("a step has up to 1024 layers: use --layers")
                : only_16_bits(c)       ? only_16_bits(c)
                                        : uncovered_part(out.model);
  if (out.refusal) return out;

  LayoutBuilder builder(c, out, layers);
  builder.add_input();
  for (const Layer& layer : first_layers(out.model, std::min(layers, out.model.layers))) builder.add_layer(layer);
  builder.add_output();
  return out;
}

}  // namespace kernelmark::bench
