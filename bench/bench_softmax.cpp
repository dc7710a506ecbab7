// y = e^x / sum(e^x) along each row (softmax), its gradient (softmax_bwd), and both in turn (softmax_full).
#include "bench/bench_softmax.h"

#include "bench/family.h"

namespace kernelmark::bench {
namespace {

Operand logits(const Case& c) { return matrix(c, "x", OperandKind::kInput, {.low = -8, .high = 8, .row_halvings = 2}); }

/// Its mean is not 0, or a wrong sum(y * dy) would hardly show.
Operand gradient(const Case& c) {
  return matrix(c, "dy", OperandKind::kInput, {.low = -8, .high = 24, .row_halvings = 2});
}

Problem forward_problem(const Case& c) { return {{logits(c), matrix(c, "y", OperandKind::kOutput)}, 5 * elements(c)}; }

Problem backward_problem(const Case& c) {
  const Values shares{.low = 0, .high = 2 / static_cast<float>(c.size("cols"))};
  return {{matrix(c, "y", OperandKind::kInput, shares), gradient(c), matrix(c, "dx", OperandKind::kOutput)},
          4 * elements(c)};
}

/// Reading y back does not count: the L2 may serve that.
Problem full_problem(const Case& c) {
  return {{logits(c), gradient(c), matrix(c, "y", OperandKind::kOutput), matrix(c, "dx", OperandKind::kOutput)},
          9 * elements(c)};
}

CheckPasses forward_passes(const Case& /*c*/, const Problem& problem) { return softmax_passes(problem["x"]); }

CheckPasses softmax_bwd_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = {{"edges",
                         "the first and the last column of y are 0.25, and those of dy 64",
                         {with_edges(problem["y"], 0.25F), with_edges(problem["dy"], 64)}}};
  add_beyond_fp16(passes, c.dtype, {problem["dy"]});
  return passes;
}

CheckPasses softmax_full_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = forward_passes(c, problem);
  if (c.dtype != DType::kFp16) {
    passes.back().input += ", and dy times 2^17";
    passes.back().changes.push_back(scaled(problem["dy"], kBeyondFp16));
  }
  return passes;
}

OpSpec row_spec(std::string name, Problem (*problem)(const Case&), CheckPasses (*passes)(const Case&, const Problem&)) {
  return {.name = std::move(name),
          .axes = {{"rows"}, {"cols"}},
          .roles = {"hidden", "scores", "logits"},
          .model_shapes = [](const Model& model, std::int64_t tokens) { return shapes_of(softmaxes(model, tokens)); },
          .problem = problem,
          .check_passes = passes,
          .strided = {"x", "y", "dy", "dx"}};
}

}  // namespace

OpSpec softmax_spec() { return row_spec("softmax", forward_problem, forward_passes); }

OpSpec softmax_bwd_spec() { return row_spec("softmax_bwd", backward_problem, softmax_bwd_passes); }

OpSpec softmax_full_spec() { return row_spec("softmax_full", full_problem, softmax_full_passes); }

std::vector<OpSpec> softmax_family() { return {softmax_spec(), softmax_bwd_spec(), softmax_full_spec()}; }

}  // namespace kernelmark::bench
