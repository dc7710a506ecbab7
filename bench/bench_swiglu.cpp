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

/// Gates near -88 are left out: there e^-gate overflows fp32, and right kernels differ on a result of about 1e-36.
CheckPasses swiglu_passes(const Case& c, const Problem& problem) {
  const auto with_gates = [&](float shift, float up_scale) {
    const auto halves = [cols = c.size("cols")](float gate, float up) {
      std::vector<float> values(cols, gate);
      values.resize(2 * cols, up);
      return Outer{.by_col = values};
    };
    return Change{.operand = problem["gate_up"].name, .scale = halves(1, up_scale), .shift = halves(shift, 0)};
  };
  CheckPasses passes = {{"shifted up", "gate + 200", {with_gates(kFar, 1)}},
                        {"shifted down", "gate - 200", {with_gates(-kFar, 1)}}};
  if (c.dtype != DType::kFp16)
    passes.push_back({"beyond fp16", "gate + 2^17, and up times 2^17", {with_gates(kBeyondFp16, kBeyondFp16)}});
  return passes;
}

}  // namespace

OpSpec swiglu_spec() {
  return {.name = "swiglu",
          .axes = {{"rows"}, {"cols"}},
          .roles = {"mlp", "expert", "shared"},
          .model_shapes = swiglu_shapes,
          .problem = swiglu_problem,
          .check_passes = swiglu_passes,
          .strided = {"gate_up", "y"},
          .model_gaps = gaps_with<ActivationShape>};
}

std::vector<OpSpec> swiglu_family() { return {swiglu_spec()}; }

}  // namespace kernelmark::bench
