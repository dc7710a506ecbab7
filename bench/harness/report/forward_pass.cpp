// Which ops and roles make a model's forward pass follows from the families' shapes: those that have `calls`.
#include "bench/harness/report/forward_pass.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "bench/harness/op_spec.h"
#include "bench/model/layers.h"
#include "bench/model/weights.h"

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
  const bool only_decodes = is_decode(model, std::ranges::max(token_counts));
  for (const StepOp& op : step(model)) {
    if (!op.missing_op.empty() && (op.is_in_decode || !only_decodes)) add_once(parts, op.missing_part());
  }
  return parts;
}

/// The ops that take a role's place in the passes of the model's Quantization, if any do.
std::vector<const OpSpec*> quantized_ops(const Quantization& stored) {
  std::vector<const OpSpec*> ops;
  for (const Family& family : builtin_families()) {
    for (const OpSpec& op : family.ops) {
      if (op.pass.is_variant_for(stored)) ops.push_back(&op);
    }
  }
  return ops;
}

Parts quantized_roles(const Model& model) {
  Parts roles;
  for (const StepOp& op : step(model)) {
    if (op.quantized_calls > 0) add_once(roles, op.role);
  }
  return roles;
}

/// Token counts have the same parts if both are decode steps or both prefills, and each window or chunk hides keys and
/// divides the context in both or in neither.
Json parts_by_tokens(const Model& model, const std::set<std::int64_t>& token_counts) {
  const auto kinds = layer_kinds(model);
  std::map<std::vector<bool>, std::vector<std::int64_t>> alike;
  for (const std::int64_t tokens : token_counts) {
    const std::int64_t context = context_of(model, tokens);
    std::vector<bool> traits = {is_decode(model, tokens)};
    for (const auto& [layer, count] : kinds) {
      const bool hides_keys = layer.window > 0 && layer.window < context;
      traits.insert(traits.end(),
                    {hides_keys, hides_keys && layer.mixer == Mixer::kChunkedAttention && context % layer.window == 0});
    }
    alike[traits].push_back(tokens);
  }
  Json lists = Json::array();
  for (const auto& [key, tokens] : alike) {
    lists.push_back({{"tokens", tokens}, {"parts", parts_in_16_bits(model, {tokens.front()})}});
    if (model.step_context) lists.back()["context"] = *model.step_context;
  }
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
  std::map<std::string, std::map<std::optional<std::int64_t>, std::set<std::int64_t>>>
      token_counts;  // By step_context.
  for (const PlannedRow& row : plan.rows) {
    if (!row.c->model) continue;
    const auto [counts, is_new] = token_counts.try_emplace(row.c->model->name);
    if (is_new) models.push_back(row.c->model.get());
    if (row.c->tokens && !row.c->model->step_context) counts->second[std::nullopt].insert(*row.c->tokens);
  }
  for (const auto& [model, keys, batch] : plan.decode_steps) token_counts[model][keys].insert(batch);

  Json context;
  for (const char* key : {"forward_pass", "pass_parts", "stored_weights", "fp8_roles"}) context[key] = Json::object();
  for (const Model* given : models) {
    Model model = *given;
    Json& lists = context["pass_parts"][model.name] = Json::array();
    for (const auto& [keys, counts] : token_counts[model.name]) {
      model.step_context = keys;
      for (const Json& list : parts_by_tokens(model, counts)) lists.push_back(list);
    }
    model.step_context.reset();
    context["forward_pass"][model.name] = forward_pass(model);
    context["fp8_roles"][model.name] = quantized_roles(with_weights(model, "fp8"));
    if (const auto& stored = model.quantization)
      context["stored_weights"][model.name] = {{"pass", stored->pass_name()}, {"roles", quantized_roles(model)}};
  }
  return context;
}

}  // namespace kernelmark::bench
