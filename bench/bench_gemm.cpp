// Y[m, n] = X[m, k] W[n, k]^T, for every projection of a model.
#include "bench/bench_gemm.h"

#include <cmath>

#include "bench/harness/measure/ceiling_problems.h"
#include "bench/model/layers.h"

namespace kernelmark::bench {

std::vector<LayerShape> projection_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Projection& projection : projections(model)) {
    const Usage usage = usage_of(model, projection, tokens);
    shapes.push_back({projection.role, {{"m", usage.rows}, {"n", projection.n}, {"k", projection.k}}, usage.calls});
  }
  return shapes;
}

Problem product_problem(const Case& c) { return matmul_problem(c.size("m"), c.size("n"), c.size("k"), c.dtype); }

CheckPasses product_passes(const Case& c, const Problem& problem) {
  const float edge = std::sqrt(static_cast<float>(c.size("k")));
  CheckPasses passes = {{"edges", "the first and the last column of x are sqrt(k)", {with_edges(problem["x"], edge)}}};
  add_beyond_fp16(passes, c.dtype, {problem["x"], problem["w"]});
  return passes;
}

OpSpec gemm_spec() {
  return {.name = "gemm",
          .axes = {{"m"}, {"n"}, {"k"}},
          .roles = projection_roles(),
          .model_shapes = projection_shapes,
          .problem = product_problem,
          .check_passes = product_passes,
          .strided = {"x", "w", "y"}};
}

std::vector<OpSpec> gemm_family() { return {gemm_spec()}; }

}  // namespace kernelmark::bench
