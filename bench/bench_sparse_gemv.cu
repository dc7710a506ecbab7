// y[n] = the sum of x[i] W[i, :] over each i with |x[i]| above a threshold, for a model's projections at one token.
#include "bench/bench_sparse_gemv.h"

#include "baselines/matmul/matmul.h"
#include "baselines/sparse_gemv/reference.cuh"
#include "baselines/sparse_gemv/sparse_gemv.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"

namespace kernelmark::bench {
namespace {

/// Each set's x is drawn so that this is exactly the quantile of |x| that the case names. Taking the quantile of a
/// given x would not do: in 16 bits, ties at the threshold move the real sparsity.
constexpr float kThreshold = 0.5;

SparseGemvArgs dense(SparseGemvArgs args) {
  args.threshold = -1;
  return args;
}

// What is right.

void expect_sparse(const SparseGemvArgs& args, Checker& check) {
  const baselines::SparseGemvReference reference(args);
  expect(check, "y", args.k, [=] __host__ __device__(std::int64_t, std::int64_t col) { return reference.output(col); });
}

void expect_dense(const SparseGemvArgs& args, Checker& check) { expect_sparse(dense(args), check); }

// What is run.

std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Projection& projection : projections(model))
    shapes.push_back(
        {projection.role, {{"n", projection.n}, {"k", projection.k}}, usage_of(model, projection, tokens).calls});
  return shapes;
}

Problem problem(const Case& c) {
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  const std::int64_t dropped = (k * c.size("sparsity") + 50) / 100;
  const Values split{.low = kThreshold, .high = 3 * kThreshold, .kind = Values::Kind::kSplit, .small = dropped};
  return {{{"x", OperandKind::kInput, c.dtype, 1, k, split},
           {"w", OperandKind::kWeight, c.dtype, k, n, {}, (k - dropped) * n},
           {"y", OperandKind::kOutput, c.dtype, 1, n}},
          2 * static_cast<double>((k - dropped) * n),
          {{"threshold", kThreshold}}};
}

SparseGemvArgs make_args(const Case& c, const OperandSet& set) {
  return {c.dtype, c.size("n"), c.size("k"), set["x"], set["w"], c.size("n"), set["y"], kThreshold, set.options};
}

std::vector<Variant<SparseGemvArgs>> cublaslt_variants(const SparseGemvArgs& args) {
  return baselines::cublaslt_offers(args, [](const SparseGemvArgs& a) {
    const GemmArgs one_row{a.dtype, 1, a.n, a.k, a.x, a.k, a.w, a.w_stride, a.y, a.n, a.options};
    return baselines::as_product(one_row, {}, baselines::WeightLayout::kKByN);
  });
}

Refusal too_large_for_a_loop(const Case& c) {
  return c.size("n") * c.size("k") > 1 << 28 ? Refusal("too large for a plain loop") : Refusal();
}

/// The line that a perfect kernel would follow.
double ideal_us(const Case& c, double dense_us) {
  return dense_us * static_cast<double>(100 - c.size("sparsity")) / 100;
}

}  // namespace

Op<SparseGemvArgs>& sparse_gemv_op() {
  constexpr std::int64_t kMost = 1 << 30;
  static Op<SparseGemvArgs> op({
      .name = "sparse_gemv",
      .axes = {{.name = "n", .max = kMost},
               {.name = "k", .max = kMost},
               {.name = "sparsity", .min = 0, .max = 100, .sweep = {0, 25, 50, 75, 90}}},
      .roles = projection_roles(),
      .model_shapes = model_shapes,
      .problem = problem,
      .make_args = make_args,
      .expect = expect_sparse,
      .references = {"cublaslt", "loop"},
      .implementations =
          {{.name = "kernelmark", .launch = sparse_gemv, .decline = only_16_bits, .configs = sparse_gemv_configs},
           {.name = "splitk_atomic",
            .variants = baselines::splitk_atomic_variants,
            .decline = only_16_bits,
            .precision = {.sums_in_output = baselines::kMaxSplits}},
           {.name = "gather",
            .variants = baselines::gather_variants,
            .workspace = [](const Case& c) { return baselines::gather_workspace(c.size("n"), c.size("k")); },
            .decline = only_16_bits},
           {.name = "cublaslt",
            .variants = cublaslt_variants,
            .workspace = [](const Case&) { return baselines::kCublasLtWorkspace; },
            .expect = expect_dense},
           {.name = "loop",
            .run_on_host = [](const SparseGemvArgs& args) { baselines::sparse_gemv_on_host(dense(args)); },
            .decline = too_large_for_a_loop,
            .expect = expect_dense},
           {.name = "loop_sparse", .run_on_host = baselines::sparse_gemv_on_host, .decline = too_large_for_a_loop}},
      .one_token = true,
      .counters = {{"ideal_us", ideal_us}},
  });
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {sparse_gemv_op().any()});
}
