#include "bench/model/step.h"

#include <algorithm>

namespace kernelmark::bench {
namespace {

/// Goes through the model as its forward() does.
class StepBuilder {
 public:
  StepBuilder(const Model& model, std::int64_t context) : m_(model), context_(context) {}

  std::vector<StepOp> build() && {
    if (m_.per_layer_inputs) {
      project("per_layer_input", m_.layers * m_.per_layer_inputs->dim, m_.hidden, Weights::kAlways16Bits);
      normalize("per_layer_input", {m_.layers, m_.per_layer_inputs->dim});
    }
    for (const auto& [layer, count] : layer_kinds(m_)) {
      const std::int64_t first = has_residual_ ? 0 : 1;  // Whose first norm has nothing to add.
      if (first > 0) add_layers(layer, first);
      if (count > first) add_layers(layer, count - first);
    }
    layer_ = {};
    count_ = 1;
    normalize_residual();
    const bool quantized = m_.quantization && m_.quantization->lm_head;
    project("lm_head", padded_vocab(m_) / m_.tp, m_.hidden, quantized ? Weights::kUsual : Weights::kAlways16Bits);
    return std::move(ops_);
  }

 private:
  enum class Weights { kUsual, kAlways16Bits };

  void add_layers(const Layer& layer, std::int64_t count) {
    layer_ = layer;
    count_ = count;
    if (m_.input_norms > 0) normalize_residual();
    has_residual_ = true;
    if (layer.mixer == Mixer::kDeltaNet) {
      add_delta_net(m_.delta_net.value_or(DeltaNet{}));
    } else {
      m_.latent ? add_latent_attention(*m_.latent) : add_attention();
    }
    finish_block();
    if (m_.input_norms > 1) normalize_residual();
    if (layer.has_dense_mlp) add_mlp("", "mlp", layer.dense_width.value_or(m_.dense_width));
    if (layer.has_experts && m_.experts) add_experts(*m_.experts);
    finish_block();
    if (m_.per_layer_inputs) add_per_layer_input(m_.per_layer_inputs->dim);
  }

  void add_attention() {
    const std::int64_t heads = local_heads(m_);
    const std::int64_t kv_heads = local_kv_heads_in(m_, layer_);
    const std::int64_t dim = layer_.head_dim.value_or(m_.head_dim);
    const std::int64_t kv_projections = layer_.shares_kv ? 0 : layer_.k_is_v ? 1 : 2;
    project(layer_.shares_kv ? "q" : "qkv", ((m_.output_gate ? 2 : 1) * heads + kv_projections * kv_heads) * dim,
            m_.hidden);
    if (m_.qk_norm && (layer_.has_rope || !m_.qk_norm_only_with_rope)) {
      const std::int64_t all_kv_heads = layer_.kv_heads.value_or(m_.kv_heads);
      normalize("q_norm", m_.qk_norm_is_wide ? NormShape{1, m_.heads * dim} : NormShape{heads, dim});
      if (!layer_.shares_kv)
        normalize("k_norm", m_.qk_norm_is_wide ? NormShape{1, all_kv_heads * dim} : NormShape{kv_heads, dim});
    }
    if (m_.v_norm && !layer_.shares_kv) normalize("v_norm", {kv_heads, dim});
    rotate();
    AttentionShape shape{heads, kv_heads, dim, dim};
    if (layer_.window < context_) (layer_.mixer == Mixer::kSlidingWindow ? shape.window : shape.chunk) = layer_.window;
    add({shape, shape.window > 0 ? "windowed" : shape.chunk > 0 ? "chunked" : "attention", ""});
    if (m_.output_gate) add({OtherShape{}, "attention", "sigmoid_gate"});
    project("o", m_.hidden, heads * dim);
  }

  void add_latent_attention(const LatentAttention& latent) {
    const std::int64_t heads = local_heads(m_);
    const std::int64_t compressed_kv = latent.kv_rank + latent.rope_dim;
    if (latent.q_rank > 0) {
      project("qkv_a", latent.q_rank + compressed_kv, m_.hidden);
      normalize("q_latent", {1, latent.q_rank});
      project("q_b", heads * m_.head_dim, latent.q_rank);
    } else {
      project("q", heads * m_.head_dim, m_.hidden);
      project("kv_a", compressed_kv, m_.hidden);
    }
    normalize("kv_latent", {1, latent.kv_rank});
    project("kv_b", heads * (latent.nope_dim + latent.v_dim), latent.kv_rank);
    rotate();
    if (layer_.has_indexer && m_.indexer) add_indexer(*m_.indexer, latent.q_rank);
    add({BatchedGemmShape{heads, latent.kv_rank, latent.nope_dim}, "q_absorb", ""});
    add({AttentionShape{heads, local_kv_heads(m_), m_.head_dim, latent.v_dim}, "attention", ""});
    add({BatchedGemmShape{heads, latent.v_dim, latent.kv_rank}, "v_absorb", ""});
    project("o", m_.hidden, heads * latent.v_dim);
  }

  /// Every rank runs the whole of it.
  void add_indexer(const Indexer& indexer, std::int64_t q_rank) {
    project("index_q", indexer.heads * indexer.dim, q_rank);
    project("index_k", indexer.dim, m_.hidden);
    add({NormShape{1, indexer.dim}, "index_k", "layernorm"});
    project("index_weights", indexer.heads, m_.hidden, Weights::kAlways16Bits);
    add({OtherShape{}, "attention", "sparse_indexer"});
  }

  void add_delta_net(const DeltaNet& net) {
    const DeltaNet local{net.k_heads / m_.tp, net.v_heads / m_.tp, net.k_dim, net.v_dim, net.conv_width};
    const std::int64_t values = local.v_heads * net.v_dim;
    const std::int64_t qkv = 2 * local.k_heads * net.k_dim + values;
    project("delta_qkvz", qkv + values, m_.hidden);
    project("delta_ba", 2 * local.v_heads, m_.hidden, Weights::kAlways16Bits);
    add({ConvShape{qkv, net.conv_width}, "delta", ""});
    add({local, "delta", ""});
    for (const char* missing : {"causal_conv1d_prefill", "gated_delta_prefill"})
      add({.shape = OtherShape{}, .role = "delta", .missing_op = missing, .is_in_decode = false});
    add({NormShape{.rows_per_token = local.v_heads, .cols = net.v_dim, .is_gated = true}, "delta_norm", ""});
    project("delta_o", m_.hidden, values);
  }

  void add_mlp(const std::string& prefix, const char* activation_role, std::int64_t whole_width) {
    if (whole_width == 0) return;
    const std::int64_t width = whole_width / m_.tp;
    project(prefix + (m_.gated_mlp ? "gate_up" : "up"), (m_.gated_mlp ? 2 : 1) * width, m_.hidden);
    // Any but a SwiGLU of routed experts exists only as a part of their whole layer.
    const bool is_swiglu = missing_activation().empty() && !(m_.experts && m_.experts->clamped);
    if (is_swiglu || prefix != "expert_") add({ActivationShape{width}, activation_role, missing_activation()});
    project(prefix + "down", m_.hidden, width);
  }

  [[nodiscard]] std::string missing_activation() const {
    if (!m_.gated_mlp) return m_.activation;
    return m_.activation == "silu" ? "" : m_.activation == "gelu" ? "geglu" : "gated_" + m_.activation;
  }

  void add_experts(const Experts& experts) {
    // Beside a dense MLP: that one's output, and the inputs of the router and the experts and their output.
    for (int i = 0; layer_.has_dense_mlp && i < 4; ++i) normalize("hidden", {1, m_.hidden});
    project("router", experts.count, m_.hidden, Weights::kAlways16Bits);
    const std::string missing = missing_activation();
    add({ExpertsShape{}, "experts", missing.empty() || missing == "geglu" ? "" : "moe_with_" + missing},
        is_quantized("expert_down"));
    add_mlp("expert_", "expert", experts.width);
    add_mlp("shared_", "shared", experts.shared_width);
    if (!experts.shared_gate) return;
    project("shared_gate", 1, m_.hidden, Weights::kAlways16Bits);
    add({OtherShape{}, "shared", "sigmoid_gate"});
  }

  void add_per_layer_input(std::int64_t dim) {
    project("per_layer_gate", dim, m_.hidden);
    add({ActivationShape{dim}, "per_layer", "geglu"});
    project("per_layer_out", m_.hidden, dim);
    normalize("hidden", {1, m_.hidden});
  }

  /// Engines fuse a residual add into the norm that follows it.
  void normalize_residual() { normalize("hidden", {1, m_.hidden, has_residual_ && m_.input_norms > 0}); }

  void finish_block() {
    if (m_.output_norms) normalize("hidden", {1, m_.hidden});
    if (m_.input_norms == 0) add({OtherShape{}, "hidden", "residual_add"});
  }

  void normalize(const char* role, NormShape shape) { add({shape, role, m_.layer_norm ? "layernorm" : ""}); }

  void rotate() {
    const Rotation shape = rotation_in(m_, layer_);
    if (layer_.has_rope && shape.rotary > 0) add({shape, "qk", ""});
  }

  [[nodiscard]] bool is_quantized(const std::string& role) const {
    return std::ranges::count(layer_.unquantized, role) == 0;
  }

  void project(const std::string& role, std::int64_t n, std::int64_t k, Weights weights = Weights::kUsual) {
    add({GemmShape{n, k}, role, ""}, weights == Weights::kUsual && is_quantized(role));
  }

  static bool adds_residual(const StepOp& op) {
    const auto* norm = std::get_if<NormShape>(&op.shape);
    return norm != nullptr && norm->adds_residual;
  }

  void add(StepOp op, bool quantized = false) {
    StepOp* entry = nullptr;
    int other_shapes = 0;
    for (StepOp& known : ops_) {
      if (known.shape.index() != op.shape.index() || base_role(known.role) != op.role ||
          known.missing_op != op.missing_op || adds_residual(known) != adds_residual(op))
        continue;
      if (known.shape == op.shape) entry = &known;
      ++other_shapes;
    }
    if (entry == nullptr) {
      if (other_shapes > 0) op.role += "." + std::to_string(other_shapes + 1);
      entry = &ops_.emplace_back(std::move(op));
    }
    entry->calls += count_;
    if (quantized) entry->quantized_calls += count_;
  }

  const Model& m_;
  std::int64_t context_;
  std::vector<StepOp> ops_;
  Layer layer_;             // What is being added,
  std::int64_t count_ = 1;  // and how many times.
  bool has_residual_ = false;
};

}  // namespace

std::vector<StepOp> step(const Model& model, std::int64_t context) { return StepBuilder(model, context).build(); }

std::vector<std::pair<Layer, std::int64_t>> layer_kinds(const Model& model) {
  std::vector<std::pair<Layer, std::int64_t>> kinds;
  const auto add = [&](const Layer& layer, std::int64_t count) {
    const auto known = std::ranges::find(kinds, layer, &std::pair<Layer, std::int64_t>::first);
    if (known != kinds.end()) {
      known->second += count;
    } else if (count > 0) {
      kinds.emplace_back(layer, count);
    }
  };
  if (std::ssize(model.layer_list) == model.layers) {
    for (const Layer& layer : model.layer_list) add(layer, 1);
    return kinds;
  }
  const Mixer mixer = model.latent ? Mixer::kLatentAttention : Mixer::kFullAttention;
  const std::int64_t sparse = model.experts ? std::min(model.experts->layers, model.layers) : 0;
  add({.mixer = mixer}, model.layers - sparse);
  add({.mixer = mixer, .has_dense_mlp = false, .has_experts = true}, sparse);
  return kinds;
}

std::int64_t local_heads(const Model& model) { return model.heads / model.tp; }

std::int64_t local_kv_heads(const Model& model) { return local_kv_heads_in(model, {}); }

std::int64_t local_kv_heads_in(const Model& model, const Layer& layer) {
  return std::max<std::int64_t>(1, layer.kv_heads.value_or(model.kv_heads) / model.tp);
}

std::int64_t padded_vocab(const Model& model) {
  constexpr std::int64_t kPadding = 64;
  return (model.vocab + kPadding - 1) / kPadding * kPadding;
}

Rotation rotation_in(const Model& m, const Layer& layer) {
  const std::int64_t dim = m.latent ? m.latent->rope_dim : layer.head_dim.value_or(m.head_dim);
  return {.q_heads = local_heads(m),
          .kv_heads = m.latent          ? 1
                      : layer.shares_kv ? 0
                                        : local_kv_heads_in(m, layer),
          .dim = dim,
          .rotary = std::min((layer.rope_dim.value_or(m.rope.dim) + 1) / 2, dim / 2) * 2};
}

Rotation rotation(const Model& model) { return rotation_in(model, {}); }

}  // namespace kernelmark::bench
