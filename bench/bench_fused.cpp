// The fused ops of a decode step. A forward pass counts their parts, so no case here has `calls`.
#include "bench/bench_fused.h"

#include <cmath>
#include <map>

#include "bench/bench_gemm.h"
#include "bench/bench_rope.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

constexpr Values kNormWeights{0.5F, 1.5F};

Axis norm_axis() { return {.name = "norm", .min = 0, .max = 1}; }

double eps_of(const Case& c) { return c.model ? static_cast<float>(c.model->norm_eps) : FusedGemmArgs{}.eps; }

/// For a norm of `x`, whose first weight is `weight`.
CheckPasses scaled_norm_passes(const Case& c, const Operand& x, const Operand& weight) {
  CheckPasses passes = {
      {"signed weights", weight.name + " of both signs", {with_mixed_signs(weight)}},
      {"tiny rows", "the mean of x^2 is about eps", {within(x, static_cast<float>(std::sqrt(eps_of(c))))}},
      {"zero rows", "every other row of x is 0", {with_zero_rows(x)}}};
  add_beyond_fp16(passes, c.dtype, {x});
  return passes;
}

// The GEMM.

std::vector<LayerShape> fused_gemm_shapes(const Model& model, std::int64_t tokens) {
  const std::map<std::string_view, std::pair<bool, const char*>> fusions = {
      {"qkv", {true, "store"}},
      {"o", {false, "residual"}},
      {"gate_up", {true, model.activation == "gelu" ? "geglu" : "swiglu"}},
      {"down", {false, "residual"}},
      {"lm_head", {true, "store"}}};
  std::vector<LayerShape> shapes;
  if (model.layer_norm || (model.activation != "silu" && model.activation != "gelu")) return shapes;
  for (const Projection& p : projections(model)) {
    const auto found = fusions.find(base_role(p.role));
    if (found == fusions.end() || tokens > kFusedGemmTileTokens) continue;
    const auto [follows_norm, epilogue] = found->second;
    const int norm = follows_norm && fused_norm_pays(tokens, p.k) ? 1 : 0;
    const std::int64_t n = found->first == "gate_up" ? p.n / 2 : p.n;
    shapes.push_back({p.role, {{"m", tokens}, {"n", n}, {"k", p.k}, {"norm", norm}, {"epilogue", epilogue}}, 0});
  }
  return shapes;
}

/// All but the outputs.
Problem projection_problem(const Case& c, std::int64_t m, std::int64_t rows, std::int64_t k) {
  const float size = 3 / std::sqrt(static_cast<float>(k));  // Gates then span an activation's bend.
  Problem problem{{{"x", OperandKind::kInput, c.dtype, m, k, {.row_halvings = 2}},
                   {"w", OperandKind::kWeight, c.dtype, rows, k, {-size, size}}},
                  2 * static_cast<double>(m) * static_cast<double>(rows) * static_cast<double>(k),
                  {{"eps", eps_of(c)}}};
  if (c.size("norm") == 1)
    problem.operands.push_back({"norm_weight", OperandKind::kWeight, c.dtype, 1, k, kNormWeights});
  if (c.find("bias") != nullptr) problem.operands.push_back({"bias", OperandKind::kWeight, c.dtype, 1, rows});
  return problem;
}

Problem fused_gemm_problem(const Case& c) {
  const std::int64_t m = c.size("m");
  Problem problem = projection_problem(c, m, c.size("n") * (activation_of(c) ? 2 : 1), c.size("k"));
  if (c.word("epilogue") == "residual")
    problem.operands.push_back({"residual", OperandKind::kInput, c.dtype, m, c.size("n")});
  problem.operands.push_back({"y", OperandKind::kOutput, c.dtype, m, c.size("n")});
  return problem;
}

CheckPasses fused_gemm_passes(const Case& c, const Problem& problem) {
  CheckPasses passes;
  if (c.size("norm") == 1) {
    passes = scaled_norm_passes(c, problem["x"], problem["norm_weight"]);
  } else if (c.find("epilogue") != nullptr && !activation_of(c)) {
    add_beyond_fp16(passes, c.dtype, {problem["x"], problem["w"]});
  }
  passes.push_back(heavy_edges(problem["x"]));
  return passes;
}

// RoPE and the cache.

std::vector<LayerShape> rope_cache_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, r] : ops_with<Rotation>(step(model))) {
    if (r.kv_heads == 0) continue;
    const bool has_norm = model.latent || (model.qk_norm && !model.qk_norm_is_wide);
    Shape shape = {{"tokens", tokens},
                   {"q_heads", r.q_heads},
                   {"kv_heads", r.kv_heads},
                   {"dim", r.dim},
                   {"style", model.rope.interleaved ? "interleaved" : "neox"},
                   {"norm", has_norm && !model.layer_norm ? 1 : 0}};
    if (r.rotary < r.dim) shape.emplace_back("rotary", r.rotary);
    if (model.latent) shape.emplace_back("latent", model.latent->kv_rank);
    shapes.push_back({op.role, shape, 0});
  }
  return shapes;
}

/// Of "q", "k" or "v".
std::int64_t head_size(const Case& c, const std::string& name) {
  return name == "v" ? c.size_or("latent", c.size("dim")) : c.size("dim");
}

std::int64_t cols_of(const Case& c, const std::string& name) {
  return c.size(name == "q" ? "q_heads" : "kv_heads") * head_size(c, name);
}

/// All but the heads' inputs.
Problem with_cache_and_angles(const Case& c, Problem problem) {
  constexpr std::int64_t kPositions = 16384;
  const std::int64_t tokens = c.size("tokens");
  const std::int64_t dim = c.size("dim");
  const std::int64_t rotary = c.size_or("rotary", dim);
  if (rotary % 2 != 0 || rotary > dim || dim % 2 != 0 || c.size_or("latent", 0) % 2 != 0)
    throw InputError("dim, latent and rotary must be even, and rotary at most dim");
  for (const std::string name : {"q", "k", "v"}) {
    const bool fp8 = name != "q" && c.find("kv") != nullptr;
    if (fp8) problem.operands.push_back({name + "_scale", OperandKind::kWeight, DType::kFp32, 1, 1, {0.02F, 0.06F}});
    problem.operands.push_back(
        {name + "_out", OperandKind::kOutput, fp8 ? DType::kE4m3 : c.dtype, tokens, cols_of(c, name)});
    problem.flops += 3 * static_cast<double>(tokens) * static_cast<double>(cols_of(c, name));
  }
  problem.operands.push_back(
      {"slots", OperandKind::kInput, DType::kInt32, 1, tokens, {.kind = Values::Kind::kShuffle}});
  problem.operands.push_back({"positions", OperandKind::kInput, DType::kInt32, 1, tokens, {0, kPositions - 1}});
  problem.operands.push_back(rope_angles("cos_sin", c.model.get(), kPositions, rotary, tokens));
  return problem;
}

Problem rope_cache_problem(const Case& c) {
  Problem problem{.operands = {}, .parameters = {{"eps", eps_of(c)}}};
  for (const std::string name : {"q", "k", "v"}) {
    problem.operands.push_back(
        {name, OperandKind::kInput, c.dtype, c.size("tokens"), cols_of(c, name), {.row_halvings = 2}});
    if (c.size("norm") == 1 && (name == "v") == (c.find("latent") != nullptr))
      problem.operands.push_back({name + "_norm", OperandKind::kWeight, c.dtype, 1, head_size(c, name), kNormWeights});
  }
  return with_cache_and_angles(c, problem);
}

CheckPasses rope_cache_passes(const Case& c, const Problem& problem) {
  const std::string name = c.find("latent") != nullptr ? "v" : "k";
  if (c.size("norm") == 1) return scaled_norm_passes(c, problem[name], problem[name + "_norm"]);
  CheckPasses passes;
  add_beyond_fp16(passes, c.dtype, {problem["q"], problem["v"]});
  return passes;
}

// Both at once.

std::vector<LayerShape> qkv_shapes(const Model& model, std::int64_t tokens) {
  if (tokens > kFusedGemmTileTokens || model.latent || model.qk_norm || model.layer_norm || model.output_gate)
    return {};
  std::vector<LayerShape> shapes = rope_cache_shapes(model, tokens);
  for (LayerShape& layer : shapes) {
    layer.role.replace(0, base_role(layer.role).size(), "qkv");
    *std::ranges::find(layer.shape, "norm", &AxisValue::axis) = {"norm", fused_norm_pays(tokens, model.hidden) ? 1 : 0};
    layer.shape.emplace_back("hidden", model.hidden);
  }
  return shapes;
}

Problem qkv_problem(const Case& c) {
  const std::int64_t rows = cols_of(c, "q") + 2 * cols_of(c, "k");
  return with_cache_and_angles(c, projection_problem(c, c.size("tokens"), rows, c.size("hidden")));
}

/// `before` follow the tokens, and `after` come last but for the cache's format.
std::vector<Axis> head_axes(const std::vector<Axis>& before, const Axis& after) {
  constexpr std::int64_t kMost = 1 << 24;
  std::vector<Axis> axes = {{.name = "tokens", .max = INT32_MAX},
                            {.name = "q_heads", .max = kMost},
                            {.name = "kv_heads", .max = kMost},
                            {.name = "dim", .min = 2, .max = kMost},
                            {.name = "style", .words = {"interleaved", "neox"}},
                            norm_axis(),
                            {.name = "rotary", .min = 2, .optional = true},
                            after,
                            kv_axis()};
  axes.insert(axes.begin() + 1, before.begin(), before.end());
  return axes;
}

std::function<Refusal(const Case&)> unless_in_vectors(const std::string& axis) {
  return [=](const Case& c) { return c.size(axis) % 8 != 0 ? axis + " must be a multiple of 8" : only_16_bits(c); };
}

// The norm and FP8.

std::vector<LayerShape> norm_quantize_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Norm& norm : norms(model, tokens)) {
    if (norm.adds_residual) shapes.push_back({norm.role, {{"rows", norm.rows}, {"cols", norm.cols}}, 0});
  }
  return shapes;
}

Problem norm_quantize_problem(const Case& c) {
  return {{matrix(c, "x", OperandKind::kInput, {.row_halvings = 4}),
           matrix(c, "residual", OperandKind::kInOut, {.row_halvings = 4}),
           {"weight", OperandKind::kWeight, c.dtype, 1, c.size("cols"), kNormWeights},
           {"q", OperandKind::kOutput, DType::kE4m3, c.size("rows"), c.size("cols")},
           activation_scales("scale", OperandKind::kOutput, scaling_of(c), c.size("rows"), c.size("cols"))},
          7 * elements(c),
          {{"eps", eps_of(c)}}};
}

CheckPasses norm_quantize_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = scaled_norm_passes(c, problem["x"], problem["weight"]);
  for (CheckPass& pass : passes) {
    if (pass.changes.front().operand == "x") pass.changes.emplace_back(pass.changes.front()).operand = "residual";
  }
  passes.push_back(heavy_edges(problem["x"]));
  return passes;
}

}  // namespace

std::optional<Activation> activation_of(const Case& c) {
  const std::string& word = c.word("epilogue");
  if (word == "store" || word == "residual") return std::nullopt;
  return word == "swiglu" ? Activation::kSwiglu : word == "geglu" ? Activation::kGeglu : Activation::kClamped;
}

OpSpec fused_gemm_spec() {
  return {.name = "fused_gemm",
          .axes = {{"m"},
                   {"n"},
                   {"k"},
                   norm_axis(),
                   {.name = "epilogue", .words = {"store", "residual", "swiglu", "geglu", "clamped"}},
                   off_at_0("bias", 1)},
          .roles = {"qkv", "o", "gate_up", "down", "lm_head"},
          .model_shapes = fused_gemm_shapes,
          .problem = fused_gemm_problem,
          .decline = unless_in_vectors("k"),
          .check_passes = fused_gemm_passes,
          .strided = {"x", "w", "residual", "y"}};
}

OpSpec rope_cache_spec() {
  return {.name = "rope_cache",
          .axes = head_axes({}, {.name = "latent", .min = 2, .optional = true, .max = 1 << 24}),
          .roles = {"qk"},
          .model_shapes = rope_cache_shapes,
          .problem = rope_cache_problem,
          .decline = only_16_bits,
          .check_passes = rope_cache_passes,
          .strided = {"q", "k", "v", "q_out", "k_out", "v_out"}};
}

OpSpec qkv_rope_cache_spec() {
  return {.name = "qkv_rope_cache",
          .axes = head_axes({{"hidden"}}, off_at_0("bias", 1)),
          .roles = {"qkv"},
          .model_shapes = qkv_shapes,
          .problem = qkv_problem,
          .decline = unless_in_vectors("hidden"),
          .check_passes = fused_gemm_passes,
          .strided = {"x", "w", "q_out", "k_out", "v_out"}};
}

OpSpec add_rmsnorm_quantize_spec() {
  return {.name = "add_rmsnorm_quantize",
          .axes = {{"rows"}, {"cols"}, {.name = "scaling", .words = {"row", "block"}, .sweep = {0, 1}}},
          .roles = {"hidden"},
          .model_shapes = norm_quantize_shapes,
          .problem = norm_quantize_problem,
          .decline = only_16_bits,
          .check_passes = norm_quantize_passes,
          .strided = {"x", "residual", "q"}};
}

std::vector<OpSpec> fused_family() {
  return {fused_gemm_spec(), rope_cache_spec(), qkv_rope_cache_spec(), add_rmsnorm_quantize_spec()};
}

}  // namespace kernelmark::bench
