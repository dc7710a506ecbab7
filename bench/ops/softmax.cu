// The checks and the implementations of bench_softmax.
#include "baselines/softmax/reference.cuh"
#include "baselines/softmax/softmax.h"
#include "bench/bench_softmax.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

// What is right.

void expect_forward(const SoftmaxArgs& args, Checker& check) {
  const baselines::SoftmaxReference reference(args);
  const double* max = reduce_rows(
      check, args.rows, args.cols,
      [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        return reference.max(row, first, end);
      },
      Larger{});
  const double* sum = reduce_rows(check, args.rows, args.cols,
                                  [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
                                    return reference.sum(row, max[row], first, end);
                                  });
  expect(check, "y", args.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return reference.output(row, col, max[row], sum[row]);
  });
}

void expect_backward(const SoftmaxBwdArgs& args, Checker& check) {
  const baselines::SoftmaxBwdReference reference(args);
  const Expected* dot = reduce_rows<Expected>(
      check, args.rows, args.cols, [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        return reference.dot(row, first, end);
      });
  expect(check, "dx", args.cols,
         [=] __host__ __device__(std::int64_t row, std::int64_t col) { return reference.dx(row, col, dot[row]); });
}

/// dx is held to y as it was stored, once that has passed.
void expect_full(const SoftmaxFullArgs& args, Checker& check) {
  expect_forward(args.forward, check);
  expect_backward(args.backward, check);
}

// What is run.

SoftmaxArgs forward_args(const Case& c, const OperandSet& set) {
  return {c.dtype, c.size("rows"), c.size("cols"), set["x"], set.stride("x"), set["y"], set.stride("y"), set.options};
}

SoftmaxBwdArgs backward_args(const Case& c, const OperandSet& set) {
  return {c.dtype,   c.size("rows"),   c.size("cols"), set["y"],         set.stride("y"),
          set["dy"], set.stride("dy"), set["dx"],      set.stride("dx"), set.options};
}

SoftmaxFullArgs full_args(const Case& c, const OperandSet& set) {
  return {forward_args(c, set), backward_args(c, set)};
}

template <auto kForward, auto kBackward, class Where>
cudaError_t in_turn(const SoftmaxFullArgs& args, Where where) {
  const cudaError_t status = kForward(args.forward, where);
  return status == cudaSuccess ? kBackward(args.backward, where) : status;
}

template <class Args>
OpCode<Args> code(Args (*make_args)(const Case&, const OperandSet&), void (*expect)(const Args&, Checker&),
                  cudaError_t (*ours)(const Args&, cudaStream_t), cudaError_t (*cub)(const Args&, cudaStream_t),
                  cudaError_t (*thrust)(const Args&, Executor),
                  std::vector<LaunchConfig> (*configs)(const Args&) = nullptr) {
  return {
      .make_args = make_args,
      .expect = expect,
      .references = {"cub", "thrust"},
      .implementations = {{.name = "kernelmark", .launch = ours, .configs = configs},
                          {.name = "cub", .launch = cub},
                          thrust_implementation(thrust, by_rows_and_cols(baselines::thrust_softmax_workspace))},
  };
}

}  // namespace

Op<SoftmaxArgs>& softmax_op() {
  static Op op(softmax_spec(), code(forward_args, expect_forward, softmax, baselines::cub_softmax,
                                    baselines::thrust_softmax, softmax_configs));
  return op;
}

Op<SoftmaxBwdArgs>& softmax_bwd_op() {
  static Op op(softmax_bwd_spec(), code(backward_args, expect_backward, softmax_bwd, baselines::cub_softmax_bwd,
                                        baselines::thrust_softmax_bwd, softmax_bwd_configs));
  return op;
}

Op<SoftmaxFullArgs>& softmax_full_op() {
  using namespace baselines;
  static Op op(softmax_full_spec(), code(full_args, expect_full, in_turn<softmax, softmax_bwd, cudaStream_t>,
                                         in_turn<cub_softmax, cub_softmax_bwd, cudaStream_t>,
                                         in_turn<thrust_softmax, thrust_softmax_bwd, Executor>));
  return op;
}

Ops softmax_ops() { return {softmax_op().any(), softmax_bwd_op().any(), softmax_full_op().any()}; }

}  // namespace kernelmark::bench
