// Rotary position embedding of q and k, at random positions in an fp32 table of cosines and sines.
#include "bench/bench_rope.h"

#include <algorithm>
#include <cmath>

#include "bench/family.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kPositions = 65536;
constexpr double kUsualTheta = 10000;

std::vector<LayerShape> rope_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const auto& [op, r] : ops_with<Rotation>(step(model))) {
    Shape shape = {{"tokens", tokens},
                   {"q_heads", r.q_heads},
                   {"kv_heads", r.kv_heads},
                   {"dim", r.dim},
                   {"style", model.rope.interleaved ? "interleaved" : "neox"}};
    if (r.rotary < r.dim) shape.emplace_back("rotary", r.rotary);
    shapes.push_back({op.role, shape, op.calls});
  }
  return shapes;
}

std::int64_t rotary(const Case& c) { return c.size_or("rotary", c.size("dim")); }

bool in_place(const Case& c) { return c.size_or("inplace", 0) == 1; }

Problem rope_problem(const Case& c) {
  if (rotary(c) % 2 != 0 || rotary(c) > c.size("dim"))
    throw InputError("the dimensions that are turned (rotary, or else dim) must be even, and at most dim");
  const std::int64_t tokens = c.size_or("batch", 1) * c.size("tokens");
  Problem out;
  for (const auto& [name, heads] : {std::pair{"q", c.size("q_heads")}, {"k", c.size("kv_heads")}}) {
    if (heads == 0) continue;
    Operand in{name, in_place(c) ? OperandKind::kInOut : OperandKind::kInput, c.dtype, tokens, heads * c.size("dim")};
    const std::int64_t turned = in.bytes() / size_of(c.dtype) / c.size("dim") * rotary(c);
    if (in_place(c)) in.touched_elements = turned;
    out.operands.push_back(in);
    if (!in_place(c))
      out.operands.push_back({rope_output(name, false), OperandKind::kOutput, c.dtype, in.rows, in.cols});
    out.flops += 3 * static_cast<double>(turned);
  }
  out.operands.push_back(
      {"positions", OperandKind::kInput, DType::kInt32, 1, tokens, {.low = 0, .high = kPositions - 1}});
  out.operands.push_back(rope_angles("cos_sin", c.model.get(), kPositions, rotary(c), tokens));
  return out;
}

CheckPasses rope_passes(const Case& c, const Problem& problem) {
  std::vector<Operand> turned = {problem["q"]};
  if (c.size("kv_heads") > 0) turned.push_back(problem["k"]);
  CheckPasses passes;
  add_beyond_fp16(passes, c.dtype, turned);
  return passes;
}

}  // namespace

Generator rope_table(double theta, std::int64_t cols) {
  const auto fill = [=](std::uint64_t /*key*/, std::span<float> table) {
    const std::int64_t half = cols / 2;
    std::vector<double> frequencies(half);
    for (std::int64_t i = 0; i < half; ++i)
      frequencies[i] = std::pow(theta, -static_cast<double>(i) / static_cast<double>(half));
    for (std::int64_t position = 0; position < std::ssize(table) / cols; ++position) {
      for (std::int64_t i = 0; i < half; ++i) {
        const double angle = static_cast<double>(position) * frequencies[i];
        table[position * cols + i] = static_cast<float>(std::cos(angle));
        table[position * cols + half + i] = static_cast<float>(std::sin(angle));
      }
    }
  };
  return {"angles", {{"theta", theta}}, fill};
}

Operand rope_angles(std::string name, const Model* model, std::int64_t positions, std::int64_t cols,
                    std::int64_t tokens) {
  return {.name = std::move(name),
          .kind = OperandKind::kTable,
          .dtype = DType::kFp32,
          .rows = positions,
          .cols = cols,
          .touched_elements = std::min(tokens, positions) * cols,
          .generator = rope_table(model != nullptr ? model->rope.theta : kUsualTheta, cols)};
}

OpSpec rope_spec() {
  constexpr std::int64_t kMost = INT32_MAX;  // So that no product of two overflows.
  return {.name = "rope",
          .axes = {{.name = "tokens", .max = kMost},
                   {.name = "q_heads", .max = kMost},
                   {.name = "kv_heads", .min = 0, .max = kMost},
                   {.name = "dim", .min = 2, .max = kMost},
                   {.name = "style", .words = {"interleaved", "neox"}},
                   {.name = "batch", .optional = true, .max = kMost},
                   {.name = "rotary", .min = 2, .optional = true},
                   {.name = "inplace", .min = 0, .optional = true, .max = 1}},
          .roles = {"qk"},
          .model_shapes = rope_shapes,
          .problem = rope_problem,
          .check_passes = rope_passes,
          .strided = {"q", "k", rope_output("q", false), rope_output("k", false)}};
}

std::vector<OpSpec> rope_family() { return {rope_spec()}; }

}  // namespace kernelmark::bench
