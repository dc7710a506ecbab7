// Which ops and roles make a model's forward pass follows from the families' shapes: those that have `calls`.
#include "bench/harness/report/forward_pass.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "bench/harness/op_spec.h"
#include "bench/model/layers.h"

namespace kernelmark::bench {
namespace {

using Parts = std::vector<std::string>;

void add_once(Parts& parts, const std::string& part) {
  if (std::ranges::count(parts, part) == 0) parts.push_back(part);
}

/// Of the ops that belong to `variant`, or to every pass if that is empty, at any of the token counts.
Parts called_parts(const Model& model, const std::vector<std::int64_t>& token_counts, const std::string& variant = "") {
  Parts parts;
  for (const Family& family : builtin_families()) {
    std::vector<std::string> roles;
    std::vector<std::pair<std::string, std::string>> called;  // Roles and parts.
    for (const OpSpec& op : family.ops) {
      roles.insert(roles.end(), op.roles.begin(), op.roles.end());
      if (!op.model_shapes || op.one_token || op.pass.variant != variant) continue;
      for (const std::int64_t tokens : token_counts) {
        for (const LayerShape& layer : op.model_shapes(model, tokens)) {
          if (layer.calls > 0) called.emplace_back(layer.role, op.part(layer.role));
        }
      }
    }
    std::ranges::stable_sort(called, {},
                             [&](const auto& each) { return std::ranges::find(roles, base_role(each.first)); });
    for (const auto& [role, part] : called) add_once(parts, part);
  }
  return parts;
}

Parts parts_in_16_bits(const Model& model, const std::vector<std::int64_t>& token_counts) {
  Parts parts = called_parts(model, token_counts);
  for (const StepOp& op : step(model)) {
    if (!op.missing_op.empty()) add_once(parts, op.missing_part());
  }
  return parts;
}

/// The ops that take a role's place in the passes of the model's Quantization, if any do.
std::vector<const OpSpec*> quantized_ops(const Quantization& stored) {
  std::vector<const OpSpec*> ops;
  for (const Family& family : builtin_families()) {
    for (const OpSpec& op : family.ops) {
      if (!op.pass.variant.empty() && stored.name().starts_with(op.pass.variant + " ")) ops.push_back(&op);
    }
  }
  return ops;
}

Json stored_weights(const Model& model, const Quantization& stored) {
  Parts roles;
  for (const StepOp& op : step(model)) {
    if (op.quantized_calls > 0) add_once(roles, op.role);
  }
  return {{"pass", stored.name()}, {"roles", roles}};
}

/// Token counts have the same parts if both are decode steps or both prefills, and each window or chunk hides keys and
/// divides the context in both or in neither.
Json parts_by_tokens(const Model& model, const std::set<std::int64_t>& token_counts) {
  const auto kinds = layer_kinds(model);
  std::map<std::vector<bool>, std::vector<std::int64_t>> alike;
  for (const std::int64_t tokens : token_counts) {
    const std::int64_t context = context_of(model, tokens);
    std::vector<bool> traits = {tokens > kMaxDecodeTokens};
    for (const auto& [layer, count] : kinds) {
      const bool hides_keys = layer.window > 0 && layer.window < context;
      traits.insert(traits.end(),
                    {hides_keys, hides_keys && layer.mixer == Mixer::kChunkedAttention && context % layer.window == 0});
    }
    alike[traits].push_back(tokens);
  }
  Json lists = Json::array();
  for (const auto& [key, tokens] : alike)
    lists.push_back({{"tokens", tokens}, {"parts", parts_in_16_bits(model, {tokens.front()})}});
  return lists;
}

}  // namespace

std::vector<std::string> forward_pass(const Model& model) {
  const std::vector<std::int64_t> decode_and_prefill = {1, kMaxDecodeTokens + 1};
  Parts parts = parts_in_16_bits(model, decode_and_prefill);
  if (!model.quantization) return parts;
  for (const OpSpec* op : quantized_ops(*model.quantization)) {
    for (const Projection& projection : projections(model)) {
      if (projection.quantized_layers == projection.layers)
        std::erase(parts, op->pass.replaces + "/" + projection.role);
    }
    for (const std::string& part : called_parts(model, decode_and_prefill, op->pass.variant)) add_once(parts, part);
  }
  return parts;
}

Json forward_pass_context(const Plan& plan) {
  std::vector<const Model*> models;
  std::map<std::string, std::set<std::int64_t>> token_counts;
  for (const PlannedRow& row : plan.rows) {
    if (!row.c->model) continue;
    const auto [counts, is_new] = token_counts.try_emplace(row.c->model->name);
    if (is_new) models.push_back(row.c->model.get());
    if (row.c->tokens) counts->second.insert(*row.c->tokens);
  }
  Json context = {{"forward_pass", Json::object()}, {"pass_parts", Json::object()}, {"stored_weights", Json::object()}};
  for (const Model* model : models) {
    context["forward_pass"][model->name] = forward_pass(*model);
    context["pass_parts"][model->name] = parts_by_tokens(*model, token_counts[model->name]);
    if (const auto& stored = model->quantization)
      context["stored_weights"][model->name] = stored_weights(*model, *stored);
  }
  return context;
}

}  // namespace kernelmark::bench
