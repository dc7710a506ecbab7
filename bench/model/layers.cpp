#include "bench/model/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

std::int64_t padded_vocab(const Model& model) {
  constexpr std::int64_t kPadding = 64;
  return (model.vocab + kPadding - 1) / kPadding * kPadding;
}

std::vector<Projection> attention_projections(const Model& m) {
  const std::int64_t heads = local_heads(m);
  if (!m.latent) {
    return {{"qkv", (heads + 2 * local_kv_heads(m)) * m.head_dim, m.hidden, m.layers},
            {"o", m.hidden, heads * m.head_dim, m.layers}};
  }
  const LatentAttention& latent = *m.latent;
  const std::int64_t compressed_kv = latent.kv_rank + latent.rope_dim;
  std::vector<Projection> out;
  if (latent.q_rank > 0) {
    out.push_back({"qkv_a", latent.q_rank + compressed_kv, m.hidden, m.layers});
    out.push_back({"q_b", heads * m.head_dim, latent.q_rank, m.layers});
  } else {
    out.push_back({"q", heads * m.head_dim, m.hidden, m.layers});
    out.push_back({"kv_a", compressed_kv, m.hidden, m.layers});
  }
  out.push_back({"kv_b", heads * (latent.nope_dim + latent.v_dim), latent.kv_rank, m.layers});
  out.push_back({"o", m.hidden, heads * latent.v_dim, m.layers});
  return out;
}

}  // namespace

Model with_tensor_parallelism(Model model, std::int64_t tp) {
  const auto require = [&](bool divides, std::string_view what, std::int64_t size) {
    if (divides) return;
    throw InputError(
        fmt::format("{} cannot run at tp {}: its {} ({}) does not divide evenly", model.name, tp, what, size));
  };
  const auto require_split = [&](std::string_view what, std::int64_t size) { require(size % tp == 0, what, size); };
  require_split("num_attention_heads", model.heads);
  require(model.kv_heads % tp == 0 || tp % model.kv_heads == 0, "num_key_value_heads", model.kv_heads);
  require_split("intermediate_size", model.dense_width);
  if (model.experts) require_split("expert width", model.experts->width);
  require_split("padded vocab_size", padded_vocab(model));
  model.tp = tp;
  return model;
}

std::int64_t local_heads(const Model& model) { return model.heads / model.tp; }

std::int64_t local_kv_heads(const Model& model) { return std::max<std::int64_t>(1, model.kv_heads / model.tp); }

std::vector<Norm> norms(const Model& m, std::int64_t tokens) {
  // Two norms a layer and one at the end. All but the first follow a residual add, which engines fuse into them.
  std::vector<Norm> out = {{"hidden", tokens, m.hidden, 1 + (m.output_norms ? 2 * m.layers : 0)},
                           {"hidden", tokens, m.hidden, 2 * m.layers, /*adds_residual=*/true}};
  if (m.qk_norm) {
    out.push_back({"q_norm", tokens * local_heads(m), m.head_dim, m.layers});
    out.push_back({"k_norm", tokens * local_kv_heads(m), m.head_dim, m.layers});
  }
  if (m.latent) {
    if (m.latent->q_rank > 0) out.push_back({"q_latent", tokens, m.latent->q_rank, m.layers});
    out.push_back({"kv_latent", tokens, m.latent->kv_rank, m.layers});
  }
  return out;
}

std::vector<Projection> projections(const Model& m) {
  std::vector<Projection> out = attention_projections(m);
  const auto add_mlp = [&](const std::string& prefix, std::int64_t width, std::int64_t layers) {
    if (width == 0) return;
    out.push_back({prefix + "gate_up", 2 * (width / m.tp), m.hidden, layers});
    out.push_back({prefix + "down", m.hidden, width / m.tp, layers});
  };
  add_mlp("", m.dense_width, m.layers - (m.experts ? m.experts->layers : 0));
  if (m.experts) {
    out.push_back({"router", m.experts->count, m.hidden, m.experts->layers});
    add_mlp("expert_", m.experts->width, m.experts->layers);
    add_mlp("shared_", m.experts->shared_width, m.experts->layers);
  }
  out.push_back({"lm_head", padded_vocab(m) / m.tp, m.hidden, 1});
  return out;
}

std::vector<std::string> projection_roles() {
  return {"qkv",    "qkv_a",          "q",           "kv_a",           "q_b",         "kv_b",   "o", "gate_up", "down",
          "router", "expert_gate_up", "expert_down", "shared_gate_up", "shared_down", "lm_head"};
}

Usage usage_of(const Model& m, const Projection& projection, std::int64_t tokens) {
  const bool decode = tokens <= kMaxDecodeTokens;
  if (projection.role == "lm_head") return {decode ? tokens : 1, projection.layers};
  // In a decode step, engines fold this one into the attention.
  if (projection.role == "kv_b") return {tokens, decode ? 0 : projection.layers};
  if (!projection.role.starts_with("expert_")) return {tokens, projection.layers};

  // With even routing, this many experts get a token at all.
  const auto experts = static_cast<double>(m.experts->count);
  const auto per_token = static_cast<double>(m.experts->per_token);
  const double active = experts * (1 - std::pow(1 - per_token / experts, tokens));
  return {std::llround(static_cast<double>(tokens) * per_token / active), projection.layers * std::llround(active)};
}

std::vector<RowOp> softmaxes(const Model& m, std::int64_t tokens) {
  const std::int64_t context = tokens <= kMaxDecodeTokens ? decode_context(m) : tokens;
  return {
      {"hidden", tokens, m.hidden, 0}, {"scores", tokens * local_heads(m), context, 0}, {"logits", tokens, m.vocab, 0}};
}

std::vector<RowOp> activations(const Model& m, std::int64_t tokens) {
  std::vector<RowOp> out;
  for (const Projection& projection : projections(m)) {
    // Each feeds a down projection.
    const std::string& fed = projection.role;
    if (!fed.ends_with("down")) continue;
    const Usage usage = usage_of(m, projection, tokens);
    out.push_back({fed == "down" ? "mlp" : fed.substr(0, fed.find('_')), usage.rows, projection.k, usage.calls});
  }
  return out;
}

Rotation rotation(const Model& m) {
  const std::int64_t dim = m.latent ? m.latent->rope_dim : m.head_dim;
  return {.q_heads = local_heads(m),
          .kv_heads = m.latent ? 1 : local_kv_heads(m),
          .dim = dim,
          .rotary = std::min((m.rope.dim + 1) / 2, dim / 2) * 2};
}

}  // namespace kernelmark::bench
