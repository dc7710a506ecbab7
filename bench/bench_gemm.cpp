// Y[m, n] = X[m, k] W[n, k]^T, for every projection of a model.
#include "bench/bench_gemm.h"

#include <cmath>

#include "bench/harness/measure/ceiling_problems.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {

LayerShape projection_shape(const Model& model, const Projection& projection, std::int64_t tokens) {
  const Usage usage = usage_of(model, projection, tokens);
  return {projection.role, {{"m", usage.rows}, {"n", projection.n}, {"k", projection.k}}, usage.calls};
}

std::vector<LayerShape> projection_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Projection& projection : projections(model)) shapes.push_back(projection_shape(model, projection, tokens));
  return shapes;
}

std::vector<LayerShape> quantized_projection_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (Projection projection : projections(model)) {
    projection.layers = projection.quantized_layers;
    shapes.push_back(projection_shape(model, projection, tokens));
  }
  return shapes;
}

Problem product_problem(const Case& c) { return matmul_problem(c.size("m"), c.size("n"), c.size("k"), c.dtype); }

CheckPass heavy_edges(const Operand& x) {
  return {"edges",
          "the first and the last column of x are sqrt(k)",
          {with_edges(x, std::sqrt(static_cast<float>(x.cols)))}};
}

CheckPasses product_passes(const Case& c, const Problem& problem) {
  CheckPasses passes = {heavy_edges(problem["x"])};
  add_beyond_fp16(passes, c.dtype, {problem["x"], problem["w"]});
  return passes;
}

CheckPasses fp8_product_passes(const Case& c, const Problem& problem) {
  // e4m3 has no room above, so the rest shrinks. Beside a large term, FP8 tensor cores keep fewer bits of the others.
  constexpr double kTruncation = 0x1p-9;
  Change edges = with_edges(problem["x"], largest_value(DType::kE4m3));
  edges.scale.by_row = {0x1p-6F};
  CheckPasses passes = {{"edges", "x over 64, but 448 in its first and last column", {edges}, kTruncation}};
  add_beyond_fp16(passes, c.dtype, {problem["x_scale"]});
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
