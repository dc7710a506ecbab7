// y = x / sqrt(mean(x^2) + eps) * weight, alone (rmsnorm) or after residual += x and in place (add_rmsnorm).
#include "bench/bench_rmsnorm.h"

#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rmsnorm/thrust.h"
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

Operand activations(const Case& c, std::string name, OperandKind kind) {
  return {std::move(name), kind, c.dtype, c.size("rows"), c.size("cols"), {.row_halvings = 8}};
}

Operand weight(const Case& c) {
  return {"weight", OperandKind::kWeight, c.dtype, 1, c.size("cols"), {.low = 0.5, .high = 1.5}};
}

double elements(const Case& c) { return static_cast<double>(c.size("rows")) * static_cast<double>(c.size("cols")); }

Problem rmsnorm_problem(const Case& c) {
  return {{activations(c, "x", OperandKind::kInput), weight(c), activations(c, "y", OperandKind::kOutput)},
          4 * elements(c)};
}

Problem add_rmsnorm_problem(const Case& c) {
  return {{activations(c, "x", OperandKind::kInOut), activations(c, "residual", OperandKind::kInOut), weight(c)},
          5 * elements(c)};
}

float eps(const Case& c) { return c.model ? static_cast<float>(c.model->norm_eps) : RmsNormArgs{}.eps; }

RmsNormArgs rmsnorm_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["x"], cols, set["weight"], set["y"], cols, eps(c), set.options};
}

AddRmsNormArgs add_rmsnorm_args(const Case& c, const OperandSet& set) {
  const std::int64_t cols = c.size("cols");
  return {c.dtype, c.size("rows"), cols, set["x"], cols, set["residual"], cols, set["weight"], eps(c), set.options};
}

template <class Args>
Implementation<Args> thrust_implementation(cudaError_t (*run)(const Args&, Executor)) {
  return {
      .name = "thrust",
      .launch = [run](const Args& args, cudaStream_t stream) { return run(args, Executor::gpu(stream)); },
      .run_on_host = [run](const Args& args) { run(args, Executor::host()); },
      .workspace = [](const Case& c) { return baselines::thrust_rmsnorm_workspace(c.size("rows"), c.size("cols")); }};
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
      .implementations = {{.name = "kernelmark", .launch = rmsnorm},
                          {.name = "cub", .launch = baselines::cub_rmsnorm},
                          thrust_implementation(baselines::thrust_rmsnorm)},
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
      .implementations = {{.name = "kernelmark", .launch = add_rmsnorm},
                          {.name = "cub", .launch = baselines::cub_add_rmsnorm},
                          thrust_implementation(baselines::thrust_add_rmsnorm)},
  });
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {rmsnorm_op().any(), add_rmsnorm_op().any()});
}
