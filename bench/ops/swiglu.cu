// The check and the implementations of bench_swiglu.
#include "baselines/swiglu/reference.cuh"
#include "baselines/swiglu/thrust.h"
#include "bench/bench_swiglu.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

// What is right.

void expect_swiglu(const SwigluArgs& args, Checker& check) {
  const baselines::SwigluReference reference(args);
  expect(check, "y", 1,
         [=] __host__ __device__(std::int64_t row, std::int64_t col) { return reference.output(row, col); });
}

// What is run.

SwigluArgs make_args(const Case& c, const OperandSet& set) {
  return {c.dtype,  c.size("rows"),  c.size("cols"), set["gate_up"], set.stride("gate_up"),
          set["y"], set.stride("y"), set.options};
}

}  // namespace

Op<SwigluArgs>& swiglu_op() {
  static Op<SwigluArgs> op(swiglu_spec(), {
                                              .make_args = make_args,
                                              .expect = expect_swiglu,
                                              .references = {"thrust"},
                                              .implementations = {{.name = "kernelmark", .launch = swiglu},
                                                                  thrust_implementation(baselines::thrust_swiglu)},
                                          });
  return op;
}

Ops swiglu_ops() { return {swiglu_op().any()}; }

}  // namespace kernelmark::bench
