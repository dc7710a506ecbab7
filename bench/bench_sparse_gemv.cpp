// y[n] = the sum of x[i] W[i, :] over each i with |x[i]| above a threshold, for a model's projections at one token.
#include "bench/bench_sparse_gemv.h"

#include <cmath>

#include "bench/bench_gemm.h"
#include "bench/family.h"
#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

/// Each set's x is drawn so that this is exactly the quantile of |x| that the case names. Taking the quantile of a
/// given x would not do: in 16 bits, ties at the threshold move the real sparsity.
constexpr float kThreshold = 0.5;

std::vector<LayerShape> sparse_gemv_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes;
  for (const Projection& projection : projections(model))
    shapes.push_back(
        {projection.role, {{"n", projection.n}, {"k", projection.k}}, usage_of(model, projection, tokens).calls});
  return shapes;
}

Problem sparse_gemv_problem(const Case& c) {
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  const std::int64_t dropped = (k * c.size("sparsity") + 50) / 100;
  const Operand x{.name = "x",
                  .kind = OperandKind::kInput,
                  .dtype = c.dtype,
                  .rows = 1,
                  .cols = k,
                  .generator = split_magnitudes(dropped, kThreshold, 3 * kThreshold)};
  return {{x,
           {"w", OperandKind::kWeight, c.dtype, k, n, {}, (k - dropped) * n},
           {"y", OperandKind::kOutput, c.dtype, 1, n}},
          2 * static_cast<double>((k - dropped) * n),
          {{"threshold", kThreshold}}};
}

/// The line that a perfect kernel would follow.
double ideal_us(const Case& c, double dense_us) {
  return dense_us * static_cast<double>(100 - c.size("sparsity")) / 100;
}

}  // namespace

Generator split_magnitudes(std::int64_t small, float low, float high) {
  const auto fill = [=](std::uint64_t key, std::span<float> elements) {
    const float least = low * (1 + 0x1p-6F);  // Still above `low` in any dtype.
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const float unit = random_unit(key, i);
      const bool is_small = shuffled_index(~key, i, elements.size()) < static_cast<std::uint64_t>(small);
      elements[i] = is_small ? unit * low : std::copysign(std::fma(std::abs(unit), high - least, least), unit);
    }
  };
  return {"split", {{"low", low}, {"high", high}, {"small", small}}, fill};
}

OpSpec sparse_gemv_spec() {
  constexpr std::int64_t kMost = 1 << 30;
  const Axis sparsity{.name = "sparsity",
                      .min = 0,
                      .max = 100,
                      .sweep = {0, 25, 50, 75, 90},
                      .help = "Percentages for sparse ops, such as 50,90 or 0..100"};
  return {.name = "sparse_gemv",
          .axes = {{.name = "n", .max = kMost}, {.name = "k", .max = kMost}, sparsity},
          .roles = projection_roles(),
          .model_shapes = sparse_gemv_shapes,
          .problem = sparse_gemv_problem,
          .one_token = true,
          .counters = {{"ideal_us", ideal_us}},
          .check_passes = product_passes,
          .strided = {"w"}};
}

std::vector<OpSpec> sparse_gemv_family() { return {sparse_gemv_spec()}; }

}  // namespace kernelmark::bench
