// The linear attention of Qwen3-Next and Qwen3.5, a token at a time: the short convolution of q, k and v, the gated
// delta rule, and the gated norm of its output.
#include "bench/bench_delta_net.h"

#include <cmath>

#include "bench/family.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kMaxBatch = 1 << 16;
constexpr std::int64_t kMaxHeads = 4096;
constexpr std::int64_t kMaxHeadSize = 4096;

/// The sequences take a pool's slots in reverse, and leave slot 0 to nobody.
Operand slots(const Case& c) {
  Operand slots{"slots", OperandKind::kInput, DType::kInt32, 1, c.size("batch")};
  for (std::int64_t slot = slots.cols; slot > 0; --slot) slots.given.push_back(static_cast<std::int32_t>(slot));
  return slots;
}

/// `rows` are those of one slot.
Operand pool(const Case& c, DType dtype, std::int64_t rows, std::int64_t cols) {
  Operand pool{"state", OperandKind::kInOut, dtype, (c.size("batch") + 1) * rows, cols};
  pool.touched_elements = pool.bytes() / size_of(dtype) - rows * cols;
  return pool;
}

CheckPass padded_batch(const Problem& problem) {
  Change change{.operand = "slots", .given = problem["slots"].given};
  change.given.back() = -1;
  return {"padding", "the last sequence's slot is -1", {change}};
}

Change far_on_both_sides(const Operand& operand) {
  return {.operand = operand.name, .shift = {.by_col = {kFar, -kFar}}};
}

// The convolution.

std::vector<LayerShape> conv_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, conv] : ops_with<ConvShape>(step(model))) {
    if (is_decode(model, tokens))
      shapes.push_back({op.role, {{"batch", tokens}, {"channels", conv.channels}, {"width", conv.width}}, op.calls});
  }
  return shapes;
}

Problem conv_problem(const Case& c) {
  const std::int64_t batch = c.size("batch");
  const std::int64_t channels = c.size("channels");
  const std::int64_t width = c.size("width");
  return {{{"x", OperandKind::kInput, c.dtype, batch, channels, {-2, 2}},
           {"conv_weight", OperandKind::kWeight, c.dtype, channels, width},
           pool(c, c.dtype, width - 1, channels),
           slots(c),
           {"y", OperandKind::kOutput, c.dtype, batch, channels}},
          static_cast<double>(batch) * static_cast<double>(channels * (2 * width + 4))};
}

CheckPasses conv_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = {padded_batch(problem),
                        {"large sums", "x + 200 and x - 200 in turn", {far_on_both_sides(problem["x"])}}};
  add_beyond_fp16(passes, c.dtype, {problem["x"], problem["state"]});
  return passes;
}

// The delta rule.

std::vector<LayerShape> delta_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, net] : ops_with<DeltaNet>(step(model))) {
    Shape shape = {{"batch", tokens}, {"k_heads", net.k_heads}, {"v_heads", net.v_heads}, {"dim", net.k_dim}};
    if (net.v_dim != net.k_dim) shape.emplace_back("v_dim", net.v_dim);
    if (is_decode(model, tokens)) shapes.push_back({op.role, shape, op.calls});
  }
  return shapes;
}

std::vector<LayerGap> delta_prefill(const Model& model) {
  if (!model.delta_net || model.step_context) return {};
  return {{"prefill", "a gated delta net's prefill is not covered"}};
}

Problem delta_problem(const Case& c) {
  const std::int64_t batch = c.size("batch");
  const std::int64_t heads = c.size("v_heads");
  const std::int64_t dim = c.size("dim");
  const std::int64_t v_dim = c.size_or("v_dim", dim);
  if (heads % c.size("k_heads") != 0) throw InputError("v_heads must be a multiple of k_heads");
  const auto input = [&](const char* name, std::int64_t cols, Values values) {
    return Operand{name, OperandKind::kInput, c.dtype, batch, cols, values};
  };
  const Operand state = pool(c, DType::kFp32, heads * dim, v_dim);
  // The decays lie between 0.003 and 0.999.
  return {{input("q", c.size("k_heads") * dim, {.row_halvings = 4}),
           input("k", c.size("k_heads") * dim, {.row_halvings = 4}),
           input("v", heads * v_dim, {-4, 4}),
           input("a", heads, {-2, 2}),
           input("b", heads, {-2, 2}),
           {"a_log", OperandKind::kWeight, DType::kFp32, 1, heads, {-3, 1}},
           {"dt_bias", OperandKind::kWeight, DType::kFp32, 1, heads, {-2, 0}},
           state,
           slots(c),
           {"y", OperandKind::kOutput, c.dtype, batch, heads * v_dim}},
          7 * static_cast<double>(state.touched_bytes()) / sizeof(float),
          {{"eps", GatedDeltaArgs{}.eps}}};
}

CheckPasses delta_passes(const Case& c, const Problem& problem) {
  const auto tiny =
      static_cast<float>(std::sqrt(3 * problem.parameters.at("eps") / static_cast<double>(c.size("dim"))));
  CheckPasses passes = {
      padded_batch(problem),
      {"tiny rows", "|q|^2 and |k|^2 are about eps", {within(problem["q"], tiny), within(problem["k"], tiny)}},
      {"zero rows", "every other row of q and k is 0", {with_zero_rows(problem["q"]), with_zero_rows(problem["k"])}},
      {"large gates",
       "a and b + 200 and - 200 in turn, and a_log is -6",
       {far_on_both_sides(problem["a"]), far_on_both_sides(problem["b"]), repeating("a_log", {-6})}}};
  add_beyond_fp16(passes, c.dtype, {problem["q"], problem["k"], problem["v"], problem["state"]});
  return passes;
}

// The norm.

std::vector<LayerShape> gated_norm_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, norm] : ops_with<NormShape>(step(model))) {
    if (norm.is_gated)
      shapes.push_back({op.role, {{"tokens", tokens}, {"heads", norm.rows_per_token}, {"dim", norm.cols}}, op.calls});
  }
  return shapes;
}

Problem gated_norm_problem(const Case& c) {
  const std::int64_t tokens = c.size("tokens");
  const std::int64_t cols = c.size("heads") * c.size("dim");
  return {{{"x", OperandKind::kInput, c.dtype, tokens, cols, {.row_halvings = 8}},
           {"gate", OperandKind::kInput, c.dtype, tokens, cols, {-8, 8}},
           {"weight", OperandKind::kWeight, c.dtype, 1, c.size("dim"), {0.5F, 1.5F}},
           {"y", OperandKind::kOutput, c.dtype, tokens, cols}},
          9 * static_cast<double>(tokens) * static_cast<double>(cols),
          {{"eps", c.model ? static_cast<float>(c.model->norm_eps) : GatedNormArgs{}.eps}}};
}

CheckPasses gated_norm_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = {{"signed weights", "weight of both signs", {with_mixed_signs(problem["weight"])}},
                        {"tiny rows",
                         "the mean of x^2 is about eps",
                         {within(problem["x"], static_cast<float>(std::sqrt(problem.parameters.at("eps"))))}},
                        {"zero rows", "every other row of x is 0", {with_zero_rows(problem["x"])}},
                        {"edges",
                         "the first and the last column of each head of x are sqrt(dim)",
                         {with_head_edges(problem["x"], c.size("dim"))}},
                        {"large gates", "gate + 200 and gate - 200 in turn", {far_on_both_sides(problem["gate"])}}};
  add_beyond_fp16(passes, c.dtype, {problem["x"]});
  return passes;
}

}  // namespace

OpSpec causal_conv1d_decode_spec() {
  return {.name = "causal_conv1d_decode",
          .axes = {{.name = "batch", .max = kMaxBatch},
                   {.name = "channels", .max = INT32_MAX},
                   {.name = "width", .min = 2, .max = kMaxConvWidth}},
          .roles = {"delta"},
          .model_shapes = conv_shapes,
          .problem = conv_problem,
          .check_passes = conv_passes,
          .strided = {"x", "y"}};
}

OpSpec gated_delta_decode_spec() {
  return {.name = "gated_delta_decode",
          .axes = {{.name = "batch", .max = kMaxBatch},
                   {.name = "k_heads", .max = kMaxHeads},
                   {.name = "v_heads", .max = kMaxHeads},
                   {.name = "dim", .max = kMaxHeadSize},
                   {.name = "v_dim", .optional = true, .max = kMaxHeadSize}},
          .roles = {"delta"},
          .model_shapes = delta_shapes,
          .problem = delta_problem,
          .check_passes = delta_passes,
          .strided = {"q", "k", "v", "a", "b", "y"},
          .model_gaps = delta_prefill};
}

OpSpec gated_norm_spec() {
  return {.name = "gated_norm",
          .axes = {{"tokens"}, {.name = "heads", .max = kMaxHeads}, {.name = "dim", .max = kMaxHeadSize}},
          .roles = {"delta_norm"},
          .model_shapes = gated_norm_shapes,
          .problem = gated_norm_problem,
          .check_passes = gated_norm_passes,
          .strided = {"x", "gate", "y"}};
}

std::vector<OpSpec> delta_net_family() {
  return {causal_conv1d_decode_spec(), gated_delta_decode_spec(), gated_norm_spec()};
}

}  // namespace kernelmark::bench
