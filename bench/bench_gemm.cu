// Y[m, n] = X[m, k] W[n, k]^T, for every projection of a model. product.cu says what is right.
#include "bench/bench_gemm.h"

#include "bench/harness/program.h"
#include "bench/model/layers.h"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Projection& projection : projections(model)) {
    const Usage usage = usage_of(model, projection, tokens);
    shapes.push_back({projection.role, {{"m", usage.rows}, {"n", projection.n}, {"k", projection.k}}, usage.calls});
  }
  return shapes;
}

Refusal only_16_bits(const Case& c) { return c.dtype == DType::kFp32 ? Refusal("it takes fp16 and bf16") : Refusal(); }

}  // namespace

Op<GemmArgs>& gemm_op() {
  static Op<GemmArgs> op({
      .name = "gemm",
      .axes = {{"m"}, {"n"}, {"k"}},
      .roles = {"qkv", "qkv_a", "q", "kv_a", "q_b", "kv_b", "o", "gate_up", "down", "router", "expert_gate_up",
                "expert_down", "shared_gate_up", "shared_down", "lm_head"},
      .model_shapes = model_shapes,
      .problem = product_problem,
      .make_args = product_args,
      .expect = expect_product,
      .references = {"cublaslt", "loop"},
      .implementations = {{.name = "kernelmark", .launch = gemm, .decline = only_16_bits},
                          cublaslt_best(),
                          cublaslt_default(),
                          product_loop()},
  });
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {gemm_op().any()});
}
