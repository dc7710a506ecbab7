// Mixture of experts: the whole layer for a given routing (moe), one of its GEMMs on rows that are sorted by expert
// (grouped_gemm), and the choice of experts from the router's logits (moe_route).
#include "bench/bench_moe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "bench/bench_gemm.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/model/input_error.h"
#include "bench/model/weights.h"
#include "bench/moe/routing.h"
#include "bench/w4a16/axes.h"

namespace kernelmark::bench {
namespace {

// Axes, and a model's shapes.

constexpr std::int64_t kMostTokens = 1 << 22;
constexpr std::int64_t kWidest = 1 << 20;

std::vector<Axis> routed_axes(std::vector<Axis> more) {
  more.insert(more.begin(), {{.name = "tokens", .max = kMostTokens},
                             {.name = "experts", .max = kMaxExperts},
                             {.name = "top", .max = kMaxTop}});
  return more;
}

Axis skew_axis() { return {.name = "skew", .min = 0, .optional = true, .max = 100, .unnamed = "0"}; }

bool has_fp8_weights(const Case& c) { return weight_format(c) == WeightFormat::kFp8; }

/// The word for a model's weights among those of the axis. Empty in 16 bits, and where no op takes them.
std::string stored_weights(const Model& model) { return is_in_fp8_blocks(model) ? "fp8" : w4_layout_of(model); }

std::vector<Feature> weight_features(const Case& c) {
  if (!is_4_bits(weight_format(c))) return {};
  return {{"group", "4-bit weights"}};
}

Shape routed_shape(const Model& model, std::int64_t tokens, const Shape& more) {
  Shape shape = {{"tokens", tokens}, {"experts", model.experts->count}, {"top", model.experts->per_token}};
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

/// In 16 bits, and before that as a checkpoint stores them, where an op takes that.
std::vector<LayerShape> moe_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, experts] : ops_with<ExpertsShape>(step(model))) {
    if (!model.experts || !op.missing_op.empty()) continue;
    Shape shape = routed_shape(model, tokens, {{"hidden", model.hidden}, {"inter", model.experts->width / model.tp}});
    if (model.experts->clamped || model.activation == "gelu")
      shape.emplace_back("act", model.experts->clamped ? "clamped" : "geglu");
    if (!stored_weights(model).empty() && op.quantized_calls > 0) {
      shapes.push_back({op.role, shape, op.quantized_calls});
      shapes.back().shape.emplace_back("weights", stored_weights(model));
    }
    shapes.push_back({op.role, shape, op.calls});
  }
  return shapes;
}

std::vector<LayerGap> moe_gaps(const Model& model) {
  if (!model.experts || !model.quantization || !stored_weights(model).empty()) return gaps_with<ExpertsShape>(model);
  return {
      {"experts", fmt::format("weights in {} are not covered, so only 16-bit ones run", model.quantization->name())}};
}

/// A forward pass calls neither: it has `moe`.
std::vector<LayerShape> grouped_gemm_shapes(const Model& model, std::int64_t tokens) {
  if (!model.experts) return {};
  const std::int64_t inter = model.experts->width / model.tp;
  return {{"expert_gate_up", routed_shape(model, tokens, {{"n", 2 * inter}, {"k", model.hidden}}), 0},
          {"expert_down", routed_shape(model, tokens, {{"n", model.hidden}, {"k", inter}}), 0}};
}

std::vector<LayerShape> route_shapes(const Model& model, std::int64_t tokens) {
  if (!model.experts) return {};
  const Experts& experts = *model.experts;
  Shape more = {{"scoring", experts.sigmoid ? "sigmoid" : "softmax"}};
  if (experts.kept_groups < experts.groups)
    more.insert(more.end(), {{"groups", experts.groups}, {"keep", experts.kept_groups}});
  return {{"router", routed_shape(model, tokens, more), experts.layers}};
}

/// Under expert parallelism a rank has whole experts, whatever the tensor parallelism of the rest.
void keep_experts_whole(Case& c) {
  if (c.find("ep") == nullptr) return;
  const bool is_gate_up = c.role == "expert_gate_up";
  const char* axis = is_gate_up ? "n" : c.role == "expert_down" ? "k" : "inter";
  *std::ranges::find(c.shape, axis, &AxisValue::axis) = {axis, (is_gate_up ? 2 : 1) * c.model->experts->width};
}

void fit_to_model(Case& c) {
  keep_experts_whole(c);
  take_group_from_model(c, std::max(c.model->hidden, c.model->experts->width));
}

Refusal not_served(const Case& c, const char* first_axis, const char* second_axis) {
  if (Refusal refusal = only_16_bits(c)) return refusal;
  if (c.size("experts") % c.size_or("ep", 1) != 0)
    return fmt::format("ep {} does not divide its {} experts", c.size("ep"), c.size("experts"));
  for (const char* axis : {first_axis, second_axis}) {
    if (has_fp8_weights(c) && c.size(axis) % kScaleBlock != 0) {
      const bool is_shard = c.model && c.model->tp > 1 && c.find("ep") == nullptr;
      return fmt::format("FP8's blocks of 128 do not divide {} {}{}", axis, c.size(axis),
                         is_shard ? fmt::format("; --ep={} keeps each expert whole", c.model->tp)
                                  : "; if that is a shard, --ep keeps each expert whole");
    }
    if (c.size(axis) % 8 != 0) return fmt::format("{} must be a multiple of 8", axis);
  }
  if (is_4_bits(weight_format(c))) return does_not_fit_4_bits(c, first_axis, second_axis);
  return c.find("group") != nullptr ? Refusal("only 4-bit weights have a group") : Refusal();
}

Refusal too_many_choices(const Case& c) {
  if (c.size("experts") <= kMaxExperts && c.size("top") <= kMaxTop && c.size_or("groups", 1) <= kMaxExpertGroups)
    return {};
  return fmt::format("at most {} experts, {} groups and the top {} are covered", kMaxExperts, kMaxExpertGroups,
                     kMaxTop);
}

Refusal layer_not_served(const Case& c) {
  if (Refusal refusal = too_many_choices(c)) return refusal;
  if (Refusal refusal = not_served(c, "hidden", "inter")) return refusal;
  if (!is_4_bits(weight_format(c))) return {};
  if (c.size("inter") % 16 != 0) return "with 4-bit weights, inter must be a multiple of 16";
  return does_not_fit_4_bits(c, "inter", "hidden");
}

// Operands.

void require_top_fits(const Case& c) {
  if (c.size("top") > c.size("experts")) throw InputError("top must be at most experts");
}

/// Adds [local experts x n, k] weights up to about `size`, and their scales and bias if the case has any.
void add_expert_matrices(Problem& problem, const Case& c, const std::string& name, std::int64_t n, std::int64_t k,
                         float size, bool has_bias) {
  const RoutingLoad load(c);
  const auto add = [&](std::string operand, DType dtype, std::int64_t rows, std::int64_t cols, Values values) {
    Operand& added = problem.operands.emplace_back(
        Operand{std::move(operand), OperandKind::kWeight, dtype, load.local_experts() * rows, cols, values});
    added.touched_elements = added.bytes() / size_of(dtype) / load.local_experts() * load.active_experts();
  };
  if (has_fp8_weights(c)) {
    constexpr float kLargest = largest_value(DType::kE4m3);
    add(name, DType::kE4m3, n, k, {-kLargest, kLargest});
    add(name + "_scale", DType::kFp32, scale_blocks(n), scale_blocks(k),
        {0.25F * size / kLargest, 1.75F * size / kLargest});
    problem.factors = DType::kE4m3;
  } else if (is_4_bits(weight_format(c))) {
    std::ranges::move(expert_tensors(c, name, n, k).operands(size), std::back_inserter(problem.operands));
  } else {
    add(name, c.dtype, n, k, {-size, size});
  }
  if (has_bias) add(name + "_bias", c.dtype, 1, n, {});
  problem.flops += 2 * static_cast<double>(load.rows()) * static_cast<double>(n) * static_cast<double>(k);
}

Problem moe_problem(const Case& c) {
  require_top_fits(c);
  const RoutingLoad load(c);
  const MoeArgs a = moe_sizes(c);
  const auto top = static_cast<float>(a.top);
  Problem problem{
      .operands = {{"x", OperandKind::kInput, c.dtype, a.tokens, a.hidden, {.row_halvings = 1}},
                   {.name = "ids",
                    .kind = OperandKind::kInput,
                    .dtype = DType::kInt32,
                    .rows = a.tokens,
                    .cols = a.top,
                    .generator = load.ids()},
                   {"weights", OperandKind::kInput, DType::kFp32, a.tokens, a.top, {0.5F / top, 1.5F / top}}},
      .parameters = {{"first_expert", static_cast<double>(a.first_expert)}}};
  // Gates then have a deviation of 2, which spans the activation's bend.
  const bool has_bias = a.activation == Activation::kClamped;
  add_expert_matrices(problem, c, "gate_up", 2 * a.inter, a.hidden, 6 / std::sqrt(static_cast<float>(a.hidden)),
                      has_bias);
  add_expert_matrices(problem, c, "down", a.hidden, a.inter, 2 / std::sqrt(static_cast<float>(a.inter)), has_bias);
  problem.operands.push_back({"y", OperandKind::kOutput, c.dtype, a.tokens, a.hidden});
  return problem;
}

Problem grouped_gemm_problem(const Case& c) {
  require_top_fits(c);
  const GroupedGemmArgs a = grouped_gemm_sizes(c);
  const bool fp8 = has_fp8_weights(c);
  const float largest = fp8 ? largest_value(DType::kE4m3) : 1;
  Problem problem{{{"x", OperandKind::kInput, fp8 ? DType::kE4m3 : c.dtype, a.m, a.k, {-largest, largest}}}};
  if (fp8) {
    problem.operands.push_back(activation_scales("x_scale", OperandKind::kInput, Scaling::kBlock, a.m, a.k,
                                                 {0.25F / largest, 1.75F / largest}));
  }
  problem.operands.push_back({.name = "counts",
                              .kind = OperandKind::kInput,
                              .dtype = DType::kInt32,
                              .rows = 1,
                              .cols = a.experts,
                              .generator = RoutingLoad(c).counts()});
  add_expert_matrices(problem, c, "w", a.n, a.k, 1, /*has_bias=*/false);
  problem.operands.push_back({"y", OperandKind::kOutput, c.dtype, a.m, a.n});
  return problem;
}

Problem route_problem(const Case& c) {
  const MoeRouteArgs a = moe_route_sizes(c);
  if (a.experts % a.groups != 0) throw InputError("groups must divide experts");
  if (a.keep > a.groups) throw InputError("keep must be at most groups");
  if (a.top > a.experts / a.groups * a.keep) throw InputError("top must be at most the experts of the kept groups");
  Problem problem{{{"logits", OperandKind::kInput, c.dtype, a.tokens, a.experts, {-4, 4}}},
                  4 * static_cast<double>(a.tokens * a.experts),
                  {{"scale", a.scale}}};
  if (a.scoring == Scoring::kSigmoid)
    problem.operands.push_back({"bias", OperandKind::kWeight, DType::kFp32, 1, a.experts, {-0.1F, 0.1F}});
  problem.operands.push_back({"ids", OperandKind::kOutput, DType::kInt32, a.tokens, a.top});
  problem.operands.push_back({"weights", OperandKind::kOutput, DType::kFp32, a.tokens, a.top});
  return problem;
}

// Hard values.

CheckPasses moe_passes(const Case& c, const Problem& problem) {
  const Operand& x = problem["x"];
  const std::int64_t top = c.size("top");
  std::vector<std::int32_t> same(x.rows * top);
  for (std::size_t slot = 0; slot < same.size(); ++slot)
    same[slot] = static_cast<std::int32_t>(c.size("experts") - 1 - slot % top);
  Change zeros = with_zero_rows(x);
  std::ranges::reverse(zeros.scale.by_row);  // A lone token is not zero.
  CheckPasses passes = {{"hot experts",
                         "every token picks the last experts, and every other row of x is 0",
                         {{.operand = "ids", .given = same}, zeros}},
                        {"edges",
                         "the first and the last column of x are sqrt(hidden)",
                         {with_edges(x, std::sqrt(static_cast<float>(x.cols)))}}};
  add_beyond_fp16(passes, c.dtype, {x});
  // Such gates would make the clamped activation a step, which one rounded weight can tip.
  if (c.dtype != DType::kFp16 && rounds_weights(weight_format(c))) {
    passes.back().input += ", and gate_up_scale over it";
    passes.back().changes.push_back(scaled(problem["gate_up_scale"], 1 / kBeyondFp16));
  }
  if (is_4_bits(weight_format(c)))
    expert_tensors(c, "down", c.size("hidden"), c.size("inter")).add_large_scales(passes, problem);
  return passes;
}

CheckPasses grouped_gemm_passes(const Case& c, const Problem& problem) {
  // The first and the last expert have all the rows, and every other one is empty.
  std::vector<std::int32_t> counts(problem["counts"].cols);
  counts.front() = 1;
  counts.back() += static_cast<std::int32_t>(problem["x"].rows) - 1;
  CheckPasses passes = has_fp8_weights(c) ? fp8_product_passes(c, problem)
                       : is_4_bits(weight_format(c))
                           ? expert_tensors(c, "w", c.size("n"), c.size("k")).product_passes(problem)
                           : product_passes(c, problem);
  passes.push_back({"hot experts", "the last expert has all rows but one", {{.operand = "counts", .given = counts}}});
  return passes;
}

CheckPasses route_passes(const Case& c, const Problem& problem) {
  const Operand& logits = problem["logits"];
  CheckPasses passes = {{"shifted up", "logits + 200", {shifted(logits, kFar)}},
                        {"shifted down", "logits - 200", {shifted(logits, -kFar)}},
                        {"edges", "the first and the last logit are 8", {with_edges(logits, 8)}}};
  if (c.word("scoring") == "sigmoid") passes.push_back({"negative scores", "bias - 2", {shifted(problem["bias"], -2)}});
  return passes;
}

}  // namespace

Axis weights_axis() {
  std::vector<std::string> words = {"plain", "fp8"};
  words.insert(words.end(), kW4Layouts.begin(), kW4Layouts.end());
  return {.name = "weights",
          .words = words,
          .sweep = {0},
          .unnamed = "plain",
          .help = "How weights are stored, in place of what a model says"};
}

Axis ep_axis() {
  return {.name = "ep",
          .max = kMaxExperts,
          .sweep = {1},
          .unnamed = "1",
          .help = "Ranks of expert parallelism, of which one is run"};
}

W4Tensors expert_tensors(const Case& c, const std::string& name, std::int64_t n, std::int64_t k) {
  const RoutingLoad load(c);
  W4Tensors tensors = W4Tensors::of_experts(w4_shape(c.dtype, weight_format(c), n, k, group_of(c)), name);
  tensors.matrices = load.local_experts();
  tensors.matrices_read = load.active_experts();
  return tensors;
}

MoeArgs moe_sizes(const Case& c) {
  const RoutingLoad load(c);
  const std::string act = c.find("act") != nullptr ? c.word("act") : "";
  return {.dtype = c.dtype,
          .format = weight_format(c),
          .activation = act == "geglu"     ? Activation::kGeglu
                        : act == "clamped" ? Activation::kClamped
                                           : Activation::kSwiglu,
          .tokens = c.size("tokens"),
          .experts = load.local_experts(),
          .top = c.size("top"),
          .hidden = c.size("hidden"),
          .inter = c.size("inter"),
          .first_expert = load.first_expert(),
          .all_experts = c.size("experts")};
}

GroupedGemmArgs grouped_gemm_sizes(const Case& c) {
  const RoutingLoad load(c);
  return {.dtype = c.dtype,
          .format = weight_format(c),
          .experts = load.local_experts(),
          .m = load.rows(),
          .n = c.size("n"),
          .k = c.size("k")};
}

/// Sigmoid scoring is DeepSeek-V3's, and softmax that of V2, Qwen and Mixtral.
MoeRouteArgs moe_route_sizes(const Case& c) {
  const bool sigmoid = c.word("scoring") == "sigmoid";
  return {.dtype = c.dtype,
          .scoring = sigmoid ? Scoring::kSigmoid : Scoring::kSoftmax,
          .tokens = c.size("tokens"),
          .experts = c.size("experts"),
          .top = c.size("top"),
          .groups = c.size_or("groups", 1),
          .keep = c.size_or("keep", c.size_or("groups", 1)),
          .group_best = sigmoid ? 2 : 1,
          .scale = sigmoid ? 2.5F : 1};
}

OpSpec moe_spec() {
  const Axis act{.name = "act", .words = {"swiglu", "geglu", "clamped"}, .optional = true, .unnamed = "swiglu"};
  std::map<std::string, std::string> passes = {{"weights:fp8", "FP8 scaling:block"}};
  for (const std::string layout : kW4Layouts) passes["weights:" + layout] = Quantization{layout}.pass_name();
  return {
      .name = "moe",
      .axes = routed_axes({{.name = "hidden", .max = kWidest},
                           {.name = "inter", .max = kWidest},
                           weights_axis(),
                           act,
                           skew_axis(),
                           ep_axis(),
                           group_axis()}),
      .roles = {"experts"},
      .model_shapes = moe_shapes,
      .problem = moe_problem,
      .decline = layer_not_served,
      .pass = {.not_with = {"skew"}, .covers_roles = {"expert_gate_up", "expert", "expert_down"}, .variants = passes},
      .check_passes = moe_passes,
      .strided = {"x", "gate_up", "down", "y"},
      .fit_to_model = fit_to_model,
      .model_gaps = moe_gaps,
      .features = weight_features};
}

OpSpec grouped_gemm_spec() {
  return {.name = "grouped_gemm",
          .axes = routed_axes({{.name = "n", .max = kWidest},
                               {.name = "k", .max = kWidest},
                               weights_axis(),
                               skew_axis(),
                               ep_axis(),
                               group_axis()}),
          .roles = {"expert_gate_up", "expert_down"},
          .model_shapes = grouped_gemm_shapes,
          .problem = grouped_gemm_problem,
          .decline = [](const Case& c) { return too_many_choices(c) ? too_many_choices(c) : not_served(c, "n", "k"); },
          .check_passes = grouped_gemm_passes,
          .strided = {"x", "w", "y"},
          .fit_to_model = fit_to_model,
          .features = weight_features};
}

OpSpec moe_route_spec() {
  return {.name = "moe_route",
          .axes = routed_axes({{.name = "scoring", .words = {"softmax", "sigmoid"}},
                               {.name = "groups", .optional = true, .max = kMaxExpertGroups},
                               {.name = "keep", .optional = true, .max = kMaxExpertGroups}}),
          .roles = {"router"},
          .model_shapes = route_shapes,
          .problem = route_problem,
          .decline = too_many_choices,
          .check_passes = route_passes,
          .strided = {"logits"}};
}

std::vector<OpSpec> moe_family() { return {moe_spec(), grouped_gemm_spec(), moe_route_spec()}; }

}  // namespace kernelmark::bench
