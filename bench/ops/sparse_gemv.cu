// The check and the implementations of bench_sparse_gemv.
#include "baselines/matmul/matmul.h"
#include "baselines/sparse_gemv/reference.cuh"
#include "baselines/sparse_gemv/sparse_gemv.h"
#include "bench/bench_sparse_gemv.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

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

SparseGemvArgs make_args(const Case& c, const OperandSet& set) {
  const auto threshold = static_cast<float>(set.problem->parameters.at("threshold"));
  return {c.dtype, c.size("n"), c.size("k"), set["x"], set["w"], set.stride("w"), set["y"], threshold, set.options};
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

}  // namespace

Op<SparseGemvArgs>& sparse_gemv_op() {
  static Op<SparseGemvArgs> op(
      sparse_gemv_spec(),
      {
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
      });
  return op;
}

Ops sparse_gemv_ops() { return {sparse_gemv_op().any()}; }

}  // namespace kernelmark::bench
