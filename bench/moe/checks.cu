#include "bench/moe/checks.h"

#include "baselines/moe/reference.cuh"
#include "baselines/moe/route_reference.cuh"
#include "baselines/quantize/reference.cuh"
#include "bench/fp8/scaling.h"
#include "bench/harness/expect.cuh"
#include "bench/w4a16/axes.h"
#include "bench/w4a16/tensors.h"

namespace kernelmark::bench {
namespace {

using baselines::Dot;
using baselines::ExpertReference;

/// x as the experts see it: with FP8, quantized.
const double* layer_input(const MoeArgs& a, Checker& check) {
  const baselines::QuantizeReference x(
      QuantizeArgs{a.dtype, DType::kE4m3, Scaling::kBlock, a.tokens, a.hidden, a.x, a.x_stride});
  const bool fp8 = a.format == WeightFormat::kFp8;
  const float* scales = tabulate<float>(check, fp8 ? x.groups() : 1, [=] __host__ __device__(std::int64_t group) {
    return x.scale(x.largest_magnitude(group));
  });
  return tabulate(check, a.tokens * a.hidden, [=] __host__ __device__(std::int64_t i) {
    const std::int64_t token = i / a.hidden;
    const std::int64_t col = i % a.hidden;
    if (!fp8) return x.input(token, col);
    const float scale = scales[x.group_of(token, col)];
    return x.output(token, col, scale) * scale;
  });
}

template <class Args>
ExpertReference reference_of(const Args& a, const std::string& name, const ExpertMatrices& w, std::int64_t n,
                             std::int64_t k, const Checker& check) {
  if (!is_4_bits(a.format)) return {a.dtype, a.format, w, n, k};
  const W4Tensors tensors = W4Tensors::of_experts(w4_shape(a.dtype, a.format, n, k, w.group), name);
  return {a.dtype, a.format, w, n, k, tensors.checkpoint(check.operands())};
}

struct TokenIds {
  std::int32_t ids[kMaxTop];
};

}  // namespace

void expect_moe(const MoeArgs& a, Checker& check) {
  const ExpertReference gate_up = reference_of(a, "gate_up", a.gate_up, 2 * a.inter, a.hidden, check);
  const ExpertReference down = reference_of(a, "down", a.down, a.hidden, a.inter, check);
  const double* x = layer_input(a, check);
  const double* h = tabulate(check, a.tokens * a.top * a.inter, [=] __host__ __device__(std::int64_t i) {
    const std::int64_t slot = i / a.inter;
    const std::int64_t expert = baselines::local_expert(a, slot);
    if (expert < 0) return 0.0;
    const double* token = x + slot / a.top * a.hidden;
    return baselines::activate(a.activation, gate_up.dot(token, expert, i % a.inter).value,
                               gate_up.dot(token, expert, a.inter + i % a.inter).value);
  });

  // Each term is rounded on its way, to FP8 or a few times to the dtype. Those errors are independent, so they are held
  // to a multiple of the terms' norm: the sum of their magnitudes would let a lost expert pass.
  constexpr double kDeviations = 4;
  const int roundings = rounds_weights(a.format) ? 3 : 2;
  check.allow_term_error(a.format == WeightFormat::kFp8 ? unit_roundoff(DType::kE4m3)
                                                        : roundings * unit_roundoff(a.dtype));
  expect(check, "y", a.top * a.inter, [=] __host__ __device__(std::int64_t token, std::int64_t col) {
    Dot sum{};
    for (std::int64_t slot = token * a.top; slot < (token + 1) * a.top; ++slot) {
      const std::int64_t expert = baselines::local_expert(a, slot);
      if (expert >= 0) sum.add(down.dot(h + slot * a.inter, expert, col), a.weights[slot]);
    }
    return Expected{sum.value, kDeviations * sqrt(sum.squares)};
  });
}

void expect_grouped_gemm(const GroupedGemmArgs& a, Checker& check) {
  const ExpertReference w = reference_of(a, "w", a.w, a.n, a.k, check);
  const bool fp8 = a.format == WeightFormat::kFp8;
  const double* x = tabulate(check, a.m * a.k, [=] __host__ __device__(std::int64_t i) {
    const double value = baselines::load_any(fp8 ? DType::kE4m3 : a.dtype, a.x, i / a.k * a.x_stride + i % a.k);
    return fp8 ? value * a.x_scale[i % a.k / kScaleBlock * a.m + i / a.k] : value;
  });
  const std::int64_t* experts = tabulate<std::int64_t>(
      check, a.m, [=] __host__ __device__(std::int64_t row) { return baselines::expert_of_row(a, row); });
  if (fp8) check.allow_term_error(kFp8TermError);
  if (rounds_weights(a.format)) check.allow_term_error(unit_roundoff(a.dtype));
  expect(check, "y", a.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const Dot sum = w.dot(x + row * a.k, experts[row], col);
    return Expected{sum.value, sqrt(static_cast<double>(a.k) * sum.squares)};
  });
}

void expect_moe_route(const MoeRouteArgs& a, Checker& check) {
  const baselines::RouteReference route(a);
  const double* log_sums =
      tabulate(check, a.tokens, [=] __host__ __device__(std::int64_t token) { return route.log_sum_exp(token); });
  const double* scores = tabulate(check, a.tokens * a.experts, [=] __host__ __device__(std::int64_t i) {
    return route.score(i / a.experts, i % a.experts, log_sums[i / a.experts]);
  });
  const double* group_scores = tabulate(check, a.tokens * a.groups, [=] __host__ __device__(std::int64_t i) {
    return route.group_score(scores + i / a.groups * a.experts, i % a.groups);
  });
  // The kernel's own choice if that is a right one, and else the reference's.
  const TokenIds* right = tabulate<TokenIds>(check, a.tokens, [=] __host__ __device__(std::int64_t token) {
    TokenIds chosen{};
    for (std::int64_t j = 0; j < a.top; ++j) chosen.ids[j] = a.ids[token * a.top + j];
    if (!route.accepts(scores + token * a.experts, group_scores + token * a.groups, chosen.ids))
      route.select(scores + token * a.experts, group_scores + token * a.groups, chosen.ids);
    return chosen;
  });
  expect_exactly(check, "ids", [=] __host__ __device__(std::int64_t token, std::int64_t j) {
    return Expected{static_cast<double>(right[token].ids[j]), 0};
  });
  expect(check, "weights", a.experts, [=] __host__ __device__(std::int64_t token, std::int64_t j) {
    const double weight = route.weight(scores + token * a.experts, right[token].ids, j);
    return Expected{weight, 2 * weight};  // A quotient of exponentials.
  });
}

}  // namespace kernelmark::bench
