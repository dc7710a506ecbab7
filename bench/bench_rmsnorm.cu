// y = x / sqrt(mean(x^2) + eps) * weight, alone (rmsnorm) or after residual += x and in place (add_rmsnorm),
// and its gradients (rmsnorm_bwd).
#include "bench/bench_rmsnorm.h"

#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rmsnorm/thrust.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"
#include "bench/model/layers.h"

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

template <bool kAddsResidual>
std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Norm& norm : norms(model, tokens)) {
    if (norm.adds_residual == kAddsResidual) {
      shapes.push_back({norm.role, {{"rows", norm.rows}, {"cols", norm.cols}}, norm.calls});
    }
  }
  return shapes;
}

/// A forward pass calls none of these.
std::vector<LayerShape> bwd_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes = model_shapes<false>(model, tokens);
  for (LayerShape& shape : shapes) shape.calls = 0;
  return shapes;
}

Operand rows_of(const Case& c, std::string name, OperandKind kind) {
  return matrix(c, std::move(name), kind, {.row_halvings = 8});
}

Operand weight(const Case& c) {
  return {"weight", OperandKind::kWeight, c.dtype, 1, c.size("cols"), {.low = 0.5, .high = 1.5}};
}

float eps(const Case& c) { return c.model ? static_cast<float>(c.model->norm_eps) : RmsNormArgs{}.eps; }

Problem rmsnorm_problem(const Case& c) {
  return {{rows_of(c, "x", OperandKind::kInput), weight(c), rows_of(c, "y", OperandKind::kOutput)},
          4 * elements(c),
          {{"eps", eps(c)}}};
}

Problem add_rmsnorm_problem(const Case& c) {
  return {{rows_of(c, "x", OperandKind::kInOut), rows_of(c, "residual", OperandKind::kInOut), weight(c)},
          5 * elements(c),
          {{"eps", eps(c)}}};
}

Problem rmsnorm_bwd_problem(const Case& c) {
  const Operand dy = matrix(c, "dy", OperandKind::kInput);
  const Operand dw{"dw", OperandKind::kOutput, c.dtype, 1, c.size("cols")};
  return {{rows_of(c, "x", OperandKind::kInput), weight(c), dy, rows_of(c, "dx", OperandKind::kOutput), dw},
          11 * elements(c),
          {{"eps", eps(c)}}};
}

RmsNormArgs rmsnorm_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["x"], cols, set["weight"], set["y"], cols, eps(c), set.options};
}

AddRmsNormArgs add_rmsnorm_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["x"], cols, set["residual"], cols, set["weight"], eps(c), set.options};
}

RmsNormBwdArgs rmsnorm_bwd_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["x"],  cols,   set["weight"], set["dy"],
          cols,    set["dx"],      cols, set["dw"], eps(c), set.options};
}

}  // namespace

Op<RmsNormArgs>& rmsnorm_op() {
  static Op<RmsNormArgs> op({
      .name = "rmsnorm",
      .axes = {{"rows"}, {"cols"}},
      .roles = {"hidden", "q_norm", "k_norm", "q_latent", "kv_latent"},
      .model_shapes = model_shapes<false>,
      .problem = rmsnorm_problem,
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
  static Op<AddRmsNormArgs> op({
      .name = "add_rmsnorm",
      .axes = {{"rows"}, {"cols"}},
      .roles = {"hidden"},
      .model_shapes = model_shapes<true>,
      .problem = add_rmsnorm_problem,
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
  static Op<RmsNormBwdArgs> op({
      .name = "rmsnorm_bwd",
      .axes = {{"rows"}, {"cols"}},
      .roles = rmsnorm_op().any()->roles,
      .model_shapes = bwd_shapes,
      .problem = rmsnorm_bwd_problem,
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

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {rmsnorm_op().any(), add_rmsnorm_op().any(), rmsnorm_bwd_op().any()});
}
