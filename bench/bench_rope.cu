// Rotary position embedding of q and k, at random positions in an fp32 table of cosines and sines.
#include "bench/bench_rope.h"

#include <algorithm>

#include "baselines/rope/reference.cuh"
#include "baselines/rope/thrust.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kPositions = 65536;
constexpr double kUsualTheta = 10000;

std::string output_of(const std::string& tensor, bool in_place) { return in_place ? tensor : tensor + "_out"; }

// What is right.

void expect_turned(Checker& check, const std::string& tensor, const RopeArgs& args, const RopeHeads& heads) {
  if (heads.heads == 0) return;
  const baselines::RopeReference reference(args, heads);
  const std::int64_t dim = args.dim;
  expect(check, output_of(tensor, heads.in == heads.out), 2,
         [=] __host__ __device__(std::int64_t token, std::int64_t col) {
           return reference.output(token, col / dim, col % dim);
         });
}

void expect_rope(const RopeArgs& args, Checker& check) {
  expect_turned(check, "q", args, args.q);
  expect_turned(check, "k", args, args.k);
}

// What is run.

std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  const Rotation r = rotation(model);
  if (r.rotary == 0) return {};
  Shape shape = {{"tokens", tokens},
                 {"q_heads", r.q_heads},
                 {"kv_heads", r.kv_heads},
                 {"dim", r.dim},
                 {"style", model.rope.interleaved ? "interleaved" : "neox"}};
  if (r.rotary < r.dim) shape.emplace_back("rotary", r.rotary);
  return {{"qk", shape, model.layers}};
}

std::int64_t rotary(const Case& c) { return c.size_or("rotary", c.size("dim")); }

bool in_place(const Case& c) { return c.size_or("inplace", 0) == 1; }

Problem problem(const Case& c) {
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
    if (!in_place(c)) out.operands.push_back({output_of(name, false), OperandKind::kOutput, c.dtype, in.rows, in.cols});
    out.flops += 3 * static_cast<double>(turned);
  }
  const Values angles{.kind = Values::Kind::kAngles, .theta = c.model ? c.model->rope.theta : kUsualTheta};
  out.operands.push_back(
      {"positions", OperandKind::kInput, DType::kInt32, 1, tokens, {.low = 0, .high = kPositions - 1}});
  out.operands.push_back({"cos_sin", OperandKind::kTable, DType::kFp32, kPositions, rotary(c), angles,
                          std::min(tokens, kPositions) * rotary(c)});
  return out;
}

RopeArgs make_args(const Case& c, const OperandSet& set) {
  const std::int64_t dim = c.size("dim");
  const auto tensor = [&](const std::string& name, std::int64_t heads) {
    const HeadStrides dense{.head = dim, .token = heads * dim, .batch = c.size("tokens") * heads * dim};
    return heads == 0 ? RopeHeads{} : RopeHeads{heads, set[name], dense, set[output_of(name, in_place(c))], dense};
  };
  return {.dtype = c.dtype,
          .style = *c.find("style") == "neox" ? RopeStyle::kNeox : RopeStyle::kInterleaved,
          .batch = c.size_or("batch", 1),
          .tokens = c.size("tokens"),
          .dim = dim,
          .rotary = rotary(c),
          .q = tensor("q", c.size("q_heads")),
          .k = tensor("k", c.size("kv_heads")),
          .positions = static_cast<const std::int32_t*>(set["positions"]),
          .cos_sin = static_cast<const float*>(set["cos_sin"]),
          .table_rows = kPositions,
          .options = set.options};
}

}  // namespace

Op<RopeArgs>& rope_op() {
  constexpr std::int64_t kMost = INT32_MAX;  // So that no product of two overflows.
  static Op<RopeArgs> op({
      .name = "rope",
      .axes = {{.name = "tokens", .max = kMost},
               {.name = "q_heads", .max = kMost},
               {.name = "kv_heads", .min = 0, .max = kMost},
               {.name = "dim", .min = 2, .max = kMost},
               {.name = "style", .words = {"interleaved", "neox"}},
               {.name = "batch", .optional = true, .max = kMost},
               {.name = "rotary", .min = 2, .optional = true},
               {.name = "inplace", .min = 0, .optional = true, .max = 1}},
      .roles = {"qk"},
      .model_shapes = model_shapes,
      .problem = problem,
      .make_args = make_args,
      .expect = expect_rope,
      .references = {"thrust"},
      .implementations = {{.name = "kernelmark", .launch = rope}, thrust_implementation(baselines::thrust_rope)},
  });
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {rope_op().any()});
}
