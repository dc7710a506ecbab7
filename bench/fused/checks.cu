#include "bench/fused/checks.h"

#include <array>
#include <cfloat>

#include "baselines/moe/reference.cuh"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

using baselines::MatrixView;

constexpr double kLargest = largest_value(DType::kE4m3);

__host__ __device__ double saturated(double value) { return fmax(-kLargest, fmin(value, kLargest)); }

/// [rows, cols] of `value(row, col)`, after an RMSNorm of each row if there is a `weight`.
template <class Value>
const double* normalized(Checker& check, std::int64_t rows, std::int64_t cols, const Value& value, MatrixView weight,
                         double eps) {
  const double* x =
      tabulate(check, rows * cols, [=] __host__ __device__(std::int64_t i) { return value(i / cols, i % cols); });
  if (weight.data == nullptr) return x;
  const double* squares =
      reduce_rows(check, rows, cols, [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        double sum = 0;
        for (std::int64_t i = row * cols + first; i < row * cols + end; ++i) sum += x[i] * x[i];
        return sum;
      });
  return tabulate(check, rows * cols, [=] __host__ __device__(std::int64_t i) {
    return x[i] / sqrt(squares[i / cols] / static_cast<double>(cols) + eps) * weight(0, i % cols);
  });
}

/// The norm's results are rounded independently, so that error is held to a multiple of the terms' norm.
constexpr std::int64_t kDeviations = 4;

/// [m, rows of w] of rmsnorm(x) w^T + bias, with terms of `spread` times their norm.
const Expected* projected(const FusedGemmArgs& a, double spread, Checker& check) {
  const double* x =
      normalized(check, a.m, a.k, MatrixView{a.dtype, a.x, a.x_stride}, {a.dtype, a.norm_weight, 0}, a.eps);
  const std::int64_t rows = a.activation ? 2 * a.n : a.n;
  const baselines::ExpertReference w(a.dtype, WeightFormat::kPlain, {.data = a.w, .stride = a.w_stride, .bias = a.bias},
                                     rows, a.k);
  return tabulate<Expected>(check, a.m * rows, [=] __host__ __device__(std::int64_t i) {
    const baselines::Dot sum = w.dot(x + i / rows * a.k, 0, i % rows);
    return Expected{sum.value, spread * sqrt(sum.squares)};
  });
}

/// The heads of q, k or v before they are turned.
struct Unturned {
  const Expected* data;
  std::int64_t stride;
};

/// Row i of the output is that of `tokens[i]`, or without those of token i.
void expect_heads(const RopeCacheArgs& a, const RopeCacheHeads& h, Unturned x, const char* output, std::int64_t rotary,
                  const std::int32_t* tokens, std::int64_t depth, Checker& check) {
  expect(check, output, depth, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t token = tokens != nullptr ? tokens[row] : row;
    const std::int64_t d = col % h.dim;
    const Expected* head = x.data + token * x.stride + col - d;
    Expected y = head[d];
    if (d < rotary) {
      const std::int64_t half = rotary / 2;
      const bool neox = a.style == RopeStyle::kNeox;
      const std::int64_t partner = neox ? (d + half) % rotary : d ^ 1;
      const float* cos = a.cos_sin + a.positions[token] * rotary + (neox ? d % half : d / 2);
      y = {y.value * cos[0] + head[partner].value * cos[half] * (d < partner ? -1 : 1),
           y.terms * fabsf(cos[0]) + head[partner].terms * fabsf(cos[half])};
    }
    if (h.fp8_scale == nullptr) return y;
    return Expected{saturated(y.value / *h.fp8_scale), y.terms / *h.fp8_scale};
  });
}

void expect_written(const RopeCacheArgs& a, const std::array<Unturned, 3>& x, std::int64_t depth, Checker& check) {
  auto* const tokens = check.scratch<std::int32_t>(a.tokens);
  tabulate<bool>(check, a.tokens, [=] __host__ __device__(std::int64_t token) {
    tokens[a.slots[token]] = static_cast<std::int32_t>(token);
    return true;
  });
  expect_heads(a, a.q, x[0], "q_out", a.rotary, nullptr, depth, check);
  expect_heads(a, a.k, x[1], "k_out", a.rotary, tokens, depth, check);
  expect_heads(a, a.v, x[2], "v_out", 0, tokens, depth, check);
}

Unturned normalized_heads(const RopeCacheArgs& a, const RopeCacheHeads& h, Checker& check) {
  const MatrixView in{a.dtype, h.in, h.in_stride};
  const auto of_head = [=] __host__ __device__(std::int64_t head, std::int64_t d) {
    return in(head / h.heads, head % h.heads * h.dim + d);
  };
  const double* x = normalized(check, a.tokens * h.heads, h.dim, of_head, {a.dtype, h.norm_weight, 0}, a.eps);
  return {tabulate<Expected>(check, a.tokens * h.heads * h.dim,
                             [=] __host__ __device__(std::int64_t i) {
                               return Expected{x[i], fabs(x[i])};
                             }),
          h.heads * h.dim};
}

}  // namespace

void expect_fused_gemm(const FusedGemmArgs& a, Checker& check) {
  const bool rounds_x = a.norm_weight != nullptr;
  const Expected* sums = projected(a, rounds_x ? kDeviations : std::sqrt(static_cast<double>(a.k)), check);
  const bool gated = a.activation.has_value();
  const Activation activation = a.activation.value_or(Activation::kSwiglu);
  const MatrixView residual{a.dtype, a.residual, a.residual_stride};
  if (rounds_x) check.allow_term_error(unit_roundoff(a.dtype));
  expect(check, "y", rounds_x ? kDeviations : a.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    Expected y = sums[row * (gated ? 2 : 1) * a.n + col];
    if (gated) {
      constexpr double kSteepest = 1.13;  // Of any activation, along its gate.
      const Expected up = sums[(2 * row + 1) * a.n + col];
      y = {baselines::activate(activation, y.value, up.value),
           kSteepest * (fabs(up.value) + 1) * y.terms + fabs(y.value) * up.terms};
    }
    if (a.residual != nullptr) y.add(residual(row, col));
    return y;
  });
}

void expect_rope_cache(const RopeCacheArgs& a, Checker& check) {
  expect_written(a, {normalized_heads(a, a.q, check), normalized_heads(a, a.k, check), normalized_heads(a, a.v, check)},
                 a.v.dim, check);
}

/// Separate kernels round the projection too.
void expect_qkv(const QkvRopeCacheArgs& a, Checker& check) {
  const FusedGemmArgs gemm = a.projection();
  const Expected* q = projected(gemm, kDeviations, check);
  const Expected* k = q + a.heads.q.heads * a.heads.q.dim;
  const Expected* v = k + a.heads.k.heads * a.heads.k.dim;
  check.allow_term_error(1.5 * unit_roundoff(gemm.dtype));
  expect_written(a.heads, {{{q, gemm.n}, {k, gemm.n}, {v, gemm.n}}}, kDeviations, check);
}

void expect_norm_quantize(const AddRmsNormQuantizeArgs& a, Checker& check) {
  const MatrixView x{a.dtype, a.x, a.x_stride};
  const MatrixView residual{a.dtype, a.residual, a.residual_stride};
  expect(check, "residual", 1, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return Expected{x(row, col) + residual(row, col), 0};
  });
  const auto sum = [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return double{baselines::round_to(a.dtype, static_cast<float>(x(row, col) + residual(row, col)))};
  };
  const double* y = normalized(check, a.rows, a.cols, sum, {a.dtype, a.weight, 0}, a.eps);

  // y is rounded to the dtype on its way. Each q is held to the scale that is stored beside it.
  const std::int64_t width = a.scaling == Scaling::kBlock ? kScaleBlock : a.cols;
  const double least_normal = a.dtype == DType::kFp16 ? 0x1p-14 : 0;
  check.allow_term_error(unit_roundoff(a.dtype));
  expect(check, "scale", 1, [=] __host__ __device__(std::int64_t block, std::int64_t row) {
    double largest = 0;
    for (std::int64_t col = block * width; col < (block + 1) * width && col < a.cols; ++col)
      largest = fmax(largest, fabs(y[row * a.cols + col]));
    return Expected{fmax(largest / kLargest, double{FLT_MIN}), (largest + least_normal) / kLargest};
  });
  expect(check, "q", 1, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const double scale = a.scale[col / width * a.rows + row];
    const double q = y[row * a.cols + col] / scale;
    return Expected{saturated(q), 2 * fabs(q) + fmin(least_normal / scale, kLargest)};
  });
}

}  // namespace kernelmark::bench
