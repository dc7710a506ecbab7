#include "bench/harness/report/model_description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/harness/op_spec.h"
#include "bench/harness/plan/swept_axes.h"
#include "bench/harness/report/format.h"
#include "bench/model/description.h"
#include "bench/model/layers.h"
#include "bench/model/text.h"
#include "bench/model/weights.h"

namespace kernelmark::bench {
namespace {

/// The model's cases that `op` declines, in a decode step or in the longest prefill.
void add_declined(Json& reasons, const OpSpec& op, const std::shared_ptr<const Model>& model) {
  const std::int64_t longest = std::max(kMaxDecodeTokens + 1, model->max_context.value_or(kDecodeContext));
  for (const std::int64_t tokens : {std::int64_t{1}, longest}) {
    for (const LayerShape& layer : op.model_shapes(*model, tokens)) {
      Case c{model, layer.role, model->dtype, tokens, swept(layer.shape, op.axes, {}, model.get()).front()};
      if (op.fit_to_model) op.fit_to_model(c);
      if (const Refusal refusal = op.decline(c); refusal && layer.calls > 0) reasons[op.part(layer.role)] = *refusal;
    }
  }
}

/// By "op/role", the work of a forward pass that nothing times, and why.
Json not_covered(const Model& model) {
  Json reasons = Json::object();
  for (const StepOp& op : step(model)) {
    if (!op.missing_op.empty()) reasons[op.missing_part()] = "no op does this";
  }
  const auto shared = std::make_shared<const Model>(model);
  for (const Family& family : builtin_families()) {
    for (const OpSpec& op : family.ops) {
      const bool is_in_pass =
          op.pass.variant.empty() || (model.quantization && op.pass.is_variant_for(*model.quantization));
      if (op.model_shapes && op.decline && is_in_pass) add_declined(reasons, op, shared);
    }
  }
  if (model.quantization && model.quantization->format != "fp8" && w4_layout_of(model).empty())
    reasons[model.quantization->name()] = "no op takes such weights, so only their 16-bit cases run";
  return reasons;
}

/// Of a quantized model: the projections that stay in 16 bits in some layer.
std::vector<std::string> unquantized_roles(const Model& model) {
  std::vector<std::string> roles;
  for (const Projection& projection : projections(model)) {
    if (model.quantization && projection.quantized_layers < projection.layers) roles.push_back(projection.role);
  }
  return roles;
}

Json layers_as_json(const Model& model) {
  Json layers = Json::array();
  for (const auto& [layer, count] : layer_kinds(model)) {
    const bool rotates = layer.has_rope && layer.mixer != Mixer::kDeltaNet;
    layers.push_back({{"numbers", numbers_of(model, layer)},
                      {"mixer", to_string(layer.mixer)},
                      {"window", layer.window},
                      {"rotary", rotates ? layer.rope_dim.value_or(model.rope.dim) : 0},
                      {"text", describe_mixer(model, layer) + "; " + describe_mlp(model, layer)}});
  }
  return layers;
}

Json as_json(const ModelReading& reading) {
  const Model& model = reading.model;
  const WeightCounts weights = count_weights(model);
  const CacheBytes cache = cache_bytes(model);
  Json matrices = Json::array();
  for (const Projection& p : projections(model)) {
    matrices.push_back({{"role", p.role},
                        {"n", p.n},
                        {"k", p.k},
                        {"layers", p.layers},
                        {"quantized_layers", model.quantization ? p.quantized_layers : 0}});
  }
  Json norms = Json::array();
  for (const auto& [op, norm] : ops_with<NormShape>(step(model))) {
    norms.push_back({{"role", op.role},
                     {"type", op.missing_op.empty() ? "RMSNorm" : "LayerNorm"},
                     {"cols", norm.cols},
                     {"calls", op.calls}});
  }
  return {{"name", model.name},
          {"model_type", reading.type},
          {"dtype", to_string(model.dtype)},
          {"tp", model.tp},
          {"hidden", model.hidden},
          {"vocab", model.vocab},
          {"context", model.max_context ? Json(*model.max_context) : Json()},
          {"layers", layers_as_json(model)},
          {"matrices", matrices},
          {"norms", norms},
          {"weights", model.quantization ? model.quantization->name() : to_string(model.dtype)},
          {"total_weights", weights.total},
          {"active_weights", weights.active},
          {"embedding_weights", weights.embedding},
          {"kv_bytes_per_token", cache.per_token},
          {"state_bytes_per_sequence", cache.per_sequence},
          {"defaults", reading.assumed},
          {"not_covered", not_covered(model)},
          {"left_out", reading.left_out}};
}

std::string counted(double count) {
  return count >= 1e9   ? fmt::format("{:.2f} B", count / 1e9)
         : count >= 1e6 ? fmt::format("{:.1f} M", count / 1e6)
                        : fmt::format("{}", count);
}

/// Lines under one label, wrapped between their items.
class Printer {
 public:
  explicit Printer(std::ostream& out) : out_(out) {}

  void lines(std::string label, const std::vector<std::string>& lines) const {
    for (const std::string& line : lines) out_ << fmt::format("  {:<13}{}\n", std::exchange(label, ""), line);
  }

  void list(const std::string& label, const std::vector<std::string>& items) const {
    constexpr std::size_t kWidth = 100;
    std::vector<std::string> wrapped;
    for (const std::string& item : items) {
      if (!wrapped.empty()) wrapped.back() += ",";
      if (wrapped.empty() || wrapped.back().size() + item.size() > kWidth) {
        wrapped.push_back(item);
      } else {
        wrapped.back() += " " + item;
      }
    }
    lines(label, wrapped);
  }

 private:
  std::ostream& out_;
};

void print_layers(const Printer& print, const Model& model) {
  std::vector<std::string> lines;
  for (const auto& [layer, count] : layer_kinds(model)) {
    lines.push_back(fmt::format("{} of {}: {}", count, model.layers, describe_numbers(numbers_of(model, layer))));
    lines.push_back("  " + describe_mixer(model, layer));
    lines.push_back("  " + describe_mlp(model, layer));
  }
  print.lines("layers", lines);
  print.lines("norms", {describe_norms(model)});
}

void print_memory(const Printer& print, const Model& model) {
  const WeightCounts weights = count_weights(model);
  print.lines("weights", {fmt::format("{} in all, of which {} are embeddings apart from lm_head",
                                      counted(weights.total + weights.embedding), counted(weights.embedding)),
                          fmt::format("{} active for a token, with lm_head", counted(weights.active))});
  print.lines("stored as", {model.quantization ? model.quantization->name() : to_string(model.dtype)});
  print.list("in 16 bits", unquantized_roles(model));

  const CacheBytes cache = cache_bytes(model);
  std::vector<std::string> items = {
      fmt::format("{} bytes a token{}", cache.per_token, model.tp > 1 ? " on each rank" : "")};
  if (cache.in_windows > 0) items.push_back(fmt::format("of which {} only within a window", cache.in_windows));
  if (cache.per_sequence > 0) items.push_back(fmt::format("and {} bytes of state a sequence", cache.per_sequence));
  print.list("KV cache", items);
}

void print_text(std::ostream& out, const ModelReading& reading) {
  const Model& model = reading.model;
  out << fmt::format("{}: {}, hidden {}, vocabulary {}, context {}, {}\n", model.name,
                     reading.type.empty() ? "no known type" : reading.type, model.hidden, model.vocab,
                     model.max_context ? std::to_string(*model.max_context) : "not given", to_string(model.dtype));
  const Printer print(out);
  print_layers(print, model);
  print_memory(print, model);

  std::vector<std::string> defaults;
  defaults.reserve(reading.assumed.size());
  for (const auto& [key, value] : reading.assumed) defaults.push_back(fmt::format("{} {}", key, value));
  print.list("defaults", defaults);
  std::vector<std::string> gaps;
  const Json reasons = not_covered(model);
  for (const auto& [part, reason] : reasons.items())
    gaps.push_back(fmt::format("{}: {}", part, reason.get<std::string>()));
  print.lines("not covered", gaps);
  print.list("left out", reading.left_out);
}

}  // namespace

void print_descriptions(std::ostream& out, const std::vector<ModelReading>& readings, OutputFormat format) {
  if (format == OutputFormat::kJson) {
    Json models = Json::array();
    for (const ModelReading& reading : readings) models.push_back(as_json(reading));
    out << dump({{"models", models}}) << '\n';
    return;
  }
  for (const ModelReading& reading : readings) print_text(out << (&reading == readings.data() ? "" : "\n"), reading);
}

}  // namespace kernelmark::bench
