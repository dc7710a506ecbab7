// y = silu(gate) * up, over the output of a fused gate_up projection. The smallest family: copy it to start another.
#include "bench/bench_swiglu.h"

#include "bench/family.h"

namespace kernelmark::bench {
namespace {

std::vector<LayerShape> swiglu_shapes(const Model& model, std::int64_t tokens) {
  return shapes_of(activations(model, tokens));
}

Problem swiglu_problem(const Case& c) {
  const Operand gate_up{"gate_up",      OperandKind::kInput, c.dtype,
                        c.size("rows"), 2 * c.size("cols"),  {.low = -6, .high = 6}};
  return {{gate_up, matrix(c, "y", OperandKind::kOutput)}, 5 * elements(c)};
}

}  // namespace

OpSpec swiglu_spec() {
  return {.name = "swiglu",
          .axes = {{"rows"}, {"cols"}},
          .roles = {"mlp", "expert", "shared"},
          .model_shapes = swiglu_shapes,
          .problem = swiglu_problem};
}

std::vector<OpSpec> swiglu_family() { return {swiglu_spec()}; }

}  // namespace kernelmark::bench
