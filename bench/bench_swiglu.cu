// y = silu(gate) * up, over the output of a fused gate_up projection. The smallest family: copy it to start another.
#include "bench/bench_swiglu.h"

#include "baselines/swiglu/reference.cuh"
#include "baselines/swiglu/thrust.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"

namespace kernelmark::bench {
namespace {

// What is right.

void expect_swiglu(const SwigluArgs& args, Checker& check) {
  const baselines::SwigluReference reference(args);
  expect(check, "y", 1,
         [=] __host__ __device__(std::int64_t row, std::int64_t col) { return reference.output(row, col); });
}

// What is run.

std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  return shapes_of(activations(model, tokens));
}

Problem problem(const Case& c) {
  const Operand gate_up{"gate_up",      OperandKind::kInput, c.dtype,
                        c.size("rows"), 2 * c.size("cols"),  {.low = -6, .high = 6}};
  return {{gate_up, matrix(c, "y", OperandKind::kOutput)}, 5 * elements(c)};
}

SwigluArgs make_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["gate_up"], 2 * cols, set["y"], cols, set.options};
}

}  // namespace

Op<SwigluArgs>& swiglu_op() {
  static Op<SwigluArgs> op({
      .name = "swiglu",
      .axes = {{"rows"}, {"cols"}},
      .roles = {"mlp", "expert", "shared"},
      .model_shapes = model_shapes,
      .problem = problem,
      .make_args = make_args,
      .expect = expect_swiglu,
      .references = {"thrust"},
      .implementations = {{.name = "kernelmark", .launch = swiglu}, thrust_implementation(baselines::thrust_swiglu)},
  });
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {swiglu_op().any()});
}
