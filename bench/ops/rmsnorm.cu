// The checks and the implementations of bench_rmsnorm.
#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rmsnorm/thrust.h"
#include "bench/bench_rmsnorm.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

using baselines::RmsNormReference;

// What is right.

void expect_normalised(Checker& check, std::string_view output, RmsNormReference reference, std::int64_t rows,
                       std::int64_t cols) {
  const double* rms = tabulate(check, rows, [=] __host__ __device__(std::int64_t row) { return reference.rms(row); });
  expect(check, output, cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const double value = reference.output(row, col, rms[row]);
    return Expected{.value = value, .terms = fabs(value)};
  });
}

void expect_rmsnorm(const RmsNormArgs& args, Checker& check) {
  expect_normalised(check, "y", RmsNormReference(args), args.rows, args.cols);
}

void expect_add_rmsnorm(const AddRmsNormArgs& args, Checker& check) {
  const RmsNormReference reference(args);
  expect(check, "residual", 1, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const double value = reference.sum(row, col);
    return Expected{.value = value, .terms = fabs(value)};
  });
  expect_normalised(check, "x", reference, args.rows, args.cols);
}

void expect_rmsnorm_bwd(const RmsNormBwdArgs& args, Checker& check) {
  const baselines::RmsNormBwdReference reference(args);
  const double* rms =
      tabulate(check, args.rows, [=] __host__ __device__(std::int64_t row) { return reference.rms(row); });
  const Expected* mean =
      tabulate<Expected>(check, args.rows, [=] __host__ __device__(std::int64_t row) { return reference.mean(row); });
  expect(check, "dx", args.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return reference.dx(row, col, rms[row], mean[row]);
  });
  expect(check, "dw", args.rows,
         [=] __host__ __device__(std::int64_t, std::int64_t col) { return reference.dw(col, rms); });
}

// What is run.

float eps(const OperandSet& set) { return static_cast<float>(set.problem->parameters.at("eps")); }

RmsNormArgs rmsnorm_args(const Case& c, const OperandSet& set) {
  return {c.dtype,       c.size("rows"), c.size("cols"),  set["x"], set.stride("x"),
          set["weight"], set["y"],       set.stride("y"), eps(set), set.options};
}

AddRmsNormArgs add_rmsnorm_args(const Case& c, const OperandSet& set) {
  return {c.dtype,         c.size("rows"),         c.size("cols"), set["x"], set.stride("x"),
          set["residual"], set.stride("residual"), set["weight"],  eps(set), set.options};
}

RmsNormBwdArgs rmsnorm_bwd_args(const Case& c, const OperandSet& set) {
  return {c.dtype,          c.size("rows"), c.size("cols"),   set["x"],  set.stride("x"), set["weight"], set["dy"],
          set.stride("dy"), set["dx"],      set.stride("dx"), set["dw"], eps(set),        set.options};
}

}  // namespace

Op<RmsNormArgs>& rmsnorm_op() {
  static Op<RmsNormArgs> op(
      rmsnorm_spec(),
      {
          .make_args = rmsnorm_args,
          .expect = expect_rmsnorm,
          .references = {"cub", "thrust"},
          .implementations = {{.name = "kernelmark", .launch = rmsnorm, .configs = rmsnorm_configs},
                              {.name = "cub", .launch = baselines::cub_rmsnorm},
                              thrust_implementation(baselines::thrust_rmsnorm,
                                                    by_rows_and_cols(baselines::thrust_rmsnorm_workspace))},
      });
  return op;
}

Op<AddRmsNormArgs>& add_rmsnorm_op() {
  static Op<AddRmsNormArgs> op(
      add_rmsnorm_spec(),
      {
          .make_args = add_rmsnorm_args,
          .expect = expect_add_rmsnorm,
          .references = {"cub", "thrust"},
          .implementations = {{.name = "kernelmark", .launch = add_rmsnorm, .configs = add_rmsnorm_configs},
                              {.name = "cub", .launch = baselines::cub_add_rmsnorm},
                              thrust_implementation(baselines::thrust_add_rmsnorm,
                                                    by_rows_and_cols(baselines::thrust_rmsnorm_workspace))},
      });
  return op;
}

Op<RmsNormBwdArgs>& rmsnorm_bwd_op() {
  static Op<RmsNormBwdArgs> op(
      rmsnorm_bwd_spec(),
      {
          .make_args = rmsnorm_bwd_args,
          .expect = expect_rmsnorm_bwd,
          .references = {"thrust"},
          .implementations = {{.name = "kernelmark",
                               .launch = rmsnorm_bwd,
                               .workspace = by_rows_and_cols(rmsnorm_bwd_workspace_bytes)},
                              thrust_implementation(baselines::thrust_rmsnorm_bwd,
                                                    by_rows_and_cols(baselines::thrust_rmsnorm_bwd_workspace))},
      });
  return op;
}

Ops rmsnorm_ops() { return {rmsnorm_op().any(), add_rmsnorm_op().any(), rmsnorm_bwd_op().any()}; }

}  // namespace kernelmark::bench
