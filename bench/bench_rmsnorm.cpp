// y = x / sqrt(mean(x^2) + eps) * weight, alone (rmsnorm) or after residual += x and in place (add_rmsnorm),
// and its gradients (rmsnorm_bwd).
#include "bench/bench_rmsnorm.h"

#include <algorithm>
#include <cmath>

#include "bench/family.h"

namespace kernelmark::bench {
namespace {

template <bool kAddsResidual>
std::vector<LayerShape> norm_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Norm& norm : norms(model, tokens)) {
    if (norm.adds_residual == kAddsResidual) {
      shapes.push_back({norm.role, {{"rows", norm.rows}, {"cols", norm.cols}}, norm.calls});
    }
  }
  return shapes;
}

/// A forward pass calls none of these.
std::vector<LayerShape> bwd_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes = norm_shapes<false>(model, tokens);
  for (LayerShape& shape : shapes) shape.calls = 0;
  return shapes;
}

Operand rows_of(const Case& c, std::string name, OperandKind kind) {
  return matrix(c, std::move(name), kind, {.row_halvings = 8});
}

Operand weight(const Case& c) {
  return {"weight", OperandKind::kWeight, c.dtype, 1, c.size("cols"), {.low = 0.5, .high = 1.5}};
}

float eps(const Case& c) { return c.model ? static_cast<float>(c.model->norm_eps) : RmsNormArgs{}.eps; }

Problem rmsnorm_problem(const Case& c) {
  return {{rows_of(c, "x", OperandKind::kInput), weight(c), rows_of(c, "y", OperandKind::kOutput)},
          4 * elements(c),
          {{"eps", eps(c)}}};
}

Problem add_rmsnorm_problem(const Case& c) {
  return {{rows_of(c, "x", OperandKind::kInOut), rows_of(c, "residual", OperandKind::kInOut), weight(c)},
          5 * elements(c),
          {{"eps", eps(c)}}};
}

Problem rmsnorm_bwd_problem(const Case& c) {
  const Operand dy = matrix(c, "dy", OperandKind::kInput);
  const Operand dw{"dw", OperandKind::kOutput, c.dtype, 1, c.size("cols")};
  return {{rows_of(c, "x", OperandKind::kInput), weight(c), dy, rows_of(c, "dx", OperandKind::kOutput), dw},
          11 * elements(c),
          {{"eps", eps(c)}}};
}

/// For all three ops. What is normalised is x, or its sum with the residual.
CheckPasses norm_passes(const Case& c, const Problem& problem) {
  std::vector<Operand> summands = {problem["x"]};
  if (summands.front().is_written()) summands.push_back(problem["residual"]);
  const auto pass = [&](std::string name, std::string input, const auto& change) {
    CheckPass made{std::move(name), std::move(input), {}};
    std::ranges::transform(summands, std::back_inserter(made.changes), change);
    return made;
  };
  const auto up_to = [](float size) { return [size](const Operand& o) { return within(o, size); }; };
  const float edge = std::sqrt(static_cast<float>(c.size("cols")));
  return {{"signed weights", "weight of both signs", {with_mixed_signs(problem["weight"])}},
          pass("tiny rows", "the mean of x^2 is about eps", up_to(std::sqrt(eps(c)))),
          pass("zero rows", "every other row of x is 0", with_zero_rows),
          pass("edges", "the first and the last column of x are sqrt(cols)",
               [&](const Operand& o) { return with_edges(o, edge); }),
          c.dtype == DType::kFp16 ? pass("large values", "x up to 30000", up_to(3e4F))
                                  : pass("beyond fp16", "x up to 2^20", up_to(0x1p20F))};
}

}  // namespace

OpSpec rmsnorm_spec() {
  return {.name = "rmsnorm",
          .axes = {{"rows"}, {"cols"}},
          .roles = {"hidden", "q_norm", "k_norm", "v_norm", "q_latent", "kv_latent", "per_layer_input"},
          .model_shapes = norm_shapes<false>,
          .problem = rmsnorm_problem,
          .check_passes = norm_passes,
          .strided = {"x", "y"},
          .model_gaps = gaps_with<NormShape>};
}

OpSpec add_rmsnorm_spec() {
  return {.name = "add_rmsnorm",
          .axes = {{"rows"}, {"cols"}},
          .roles = {"hidden"},
          .model_shapes = norm_shapes<true>,
          .problem = add_rmsnorm_problem,
          .check_passes = norm_passes,
          .strided = {"x", "residual"}};
}

OpSpec rmsnorm_bwd_spec() {
  return {.name = "rmsnorm_bwd",
          .axes = {{"rows"}, {"cols"}},
          .roles = rmsnorm_spec().roles,
          .model_shapes = bwd_shapes,
          .problem = rmsnorm_bwd_problem,
          .check_passes = norm_passes,
          .strided = {"x", "dy", "dx"}};
}

std::vector<OpSpec> rmsnorm_family() { return {rmsnorm_spec(), add_rmsnorm_spec(), rmsnorm_bwd_spec()}; }

}  // namespace kernelmark::bench
