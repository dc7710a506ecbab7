#include "bench/model/layers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {

Model with_tensor_parallelism(Model model, std::int64_t tp) {
  const auto require = [&](bool divides, std::string_view what, std::int64_t size) {
    if (divides) return;
    throw InputError(
        fmt::format("{} cannot run at tp {}: its {} ({}) does not divide evenly", model.name, tp, what, size));
  };
  const auto require_split = [&](std::string_view what, std::int64_t size) { require(size % tp == 0, what, size); };
  require_split("num_attention_heads", model.heads);
  for (const auto& [layer, count] : layer_kinds(model)) {
    const std::int64_t kv_heads = layer.kv_heads.value_or(model.kv_heads);
    require(kv_heads % tp == 0 || tp % kv_heads == 0, "num_key_value_heads", kv_heads);
    require_split("intermediate_size", layer.dense_width.value_or(model.dense_width));
  }
  if (model.delta_net) {
    require_split("linear_num_key_heads", model.delta_net->k_heads);
    require_split("linear_num_value_heads", model.delta_net->v_heads);
  }
  if (model.experts) require_split("expert width", model.experts->width);
  require_split("padded vocab_size", padded_vocab(model));
  model.tp = tp;
  return model;
}

std::vector<Norm> norms(const Model& model, std::int64_t tokens) {
  std::vector<Norm> out;
  for (const auto& [op, norm] : ops_with<NormShape>(step(model))) {
    if (op.missing_op.empty() && !norm.is_gated)
      out.push_back({op.role, tokens * norm.rows_per_token, norm.cols, op.calls, norm.adds_residual});
  }
  return out;
}

std::vector<Projection> projections(const Model& model) {
  std::vector<Projection> out;
  for (const auto& [op, gemm] : ops_with<GemmShape>(step(model)))
    out.push_back({op.role, gemm.n, gemm.k, op.calls, op.quantized_calls});
  return out;
}

std::vector<std::string> projection_roles() {
  return split(
      "qkv, qkv_a, q, kv_a, q_b, kv_b, index_q, index_k, index_weights, o, delta_qkvz, delta_ba, delta_o, gate_up, up,"
      "down, router, expert_gate_up, expert_up, expert_down, shared_gate_up, shared_up, shared_down, shared_gate,"
      "per_layer_input, per_layer_gate, per_layer_out, lm_head",
      ',');
}

Usage usage_of(const Model& m, const Projection& projection, std::int64_t tokens) {
  if (projection.role == "lm_head") return {logit_rows(m, tokens), projection.layers};
  // In a decode step, engines fold this one into the attention.
  if (projection.role == "kv_b") return {tokens, is_decode(m, tokens) ? 0 : projection.layers};
  if (!projection.role.starts_with("expert_")) return {tokens, projection.layers};

  // With even routing, this many experts get a token at all.
  const auto experts = static_cast<double>(m.experts->count);
  const auto per_token = static_cast<double>(m.experts->per_token);
  const double active = experts * (1 - std::pow(1 - per_token / experts, tokens));
  return {std::llround(static_cast<double>(tokens) * per_token / active), projection.layers * std::llround(active)};
}

std::vector<RowOp> softmaxes(const Model& m, std::int64_t tokens) {
  const std::int64_t context = context_of(m, tokens);
  return {
      {"hidden", tokens, m.hidden, 0}, {"scores", tokens * local_heads(m), context, 0}, {"logits", tokens, m.vocab, 0}};
}

std::vector<RowOp> activations(const Model& model, std::int64_t tokens) {
  std::vector<RowOp> out;
  for (const auto& [op, activation] : ops_with<ActivationShape>(step(model))) {
    // It has the rows and the calls of the down projection that it feeds.
    const Usage usage = usage_of(model, {op.role + "_down", model.hidden, activation.cols, op.calls}, tokens);
    if (op.missing_op.empty()) out.push_back({op.role, usage.rows, activation.cols, usage.calls});
  }
  return out;
}

}  // namespace kernelmark::bench
