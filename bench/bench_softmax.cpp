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

OpSpec row_spec(std::string name, Problem (*problem)(const Case&)) {
  return {.name = std::move(name),
          .axes = {{"rows"}, {"cols"}},
          .roles = {"hidden", "scores", "logits"},
          .model_shapes = [](const Model& model, std::int64_t tokens) { return shapes_of(softmaxes(model, tokens)); },
          .problem = problem};
}

}  // namespace

OpSpec softmax_spec() { return row_spec("softmax", forward_problem); }

OpSpec softmax_bwd_spec() { return row_spec("softmax_bwd", backward_problem); }

OpSpec softmax_full_spec() { return row_spec("softmax_full", full_problem); }

std::vector<OpSpec> softmax_family() { return {softmax_spec(), softmax_bwd_spec(), softmax_full_spec()}; }

}  // namespace kernelmark::bench
