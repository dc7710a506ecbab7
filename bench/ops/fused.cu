// The checks and the implementations of bench_fused.
#include <cfloat>
#include <memory>

#include "baselines/fused/unfused.h"
#include "baselines/moe/reference.cuh"
#include "bench/bench_fused.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

using baselines::Dot;
using baselines::MatrixView;

// What is right.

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

void expect_fused_gemm(const FusedGemmArgs& a, Checker& check) {
  const double* x =
      normalized(check, a.m, a.k, MatrixView{a.dtype, a.x, a.x_stride}, {a.dtype, a.norm_weight, 0}, a.eps);
  const bool gated = a.activation.has_value();
  const Activation activation = a.activation.value_or(Activation::kSwiglu);
  const baselines::ExpertReference w(a.dtype, WeightFormat::kPlain, {.data = a.w, .stride = a.w_stride, .bias = a.bias},
                                     gated ? 2 * a.n : a.n, a.k);
  const MatrixView residual{a.dtype, a.residual, a.residual_stride};

  // The norm's results are rounded independently, so that error is held to a multiple of the terms' norm.
  constexpr std::int64_t kDeviations = 4;
  const bool rounds_x = a.norm_weight != nullptr;
  const double spread = rounds_x ? kDeviations : std::sqrt(static_cast<double>(a.k));
  if (rounds_x) check.allow_term_error(unit_roundoff(a.dtype));
  expect(check, "y", rounds_x ? kDeviations : a.k, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const Dot first = w.dot(x + row * a.k, 0, col);
    Expected y{first.value, spread * sqrt(first.squares)};
    if (gated) {
      constexpr double kSteepest = 1.13;  // Of any activation, along its gate.
      const Dot up = w.dot(x + row * a.k, 0, a.n + col);
      y = {baselines::activate(activation, first.value, up.value),
           kSteepest * (fabs(up.value) + 1) * y.terms + fabs(first.value) * spread * sqrt(up.squares)};
    }
    if (a.residual != nullptr) y.add(residual(row, col));
    return y;
  });
}

/// Row i of the output is that of `tokens[i]`, or without those of token i.
void expect_heads(const RopeCacheArgs& a, const RopeCacheHeads& h, const char* output, std::int64_t rotary,
                  const std::int32_t* tokens, Checker& check) {
  const MatrixView in{a.dtype, h.in, h.in_stride};
  const auto of_head = [=] __host__ __device__(std::int64_t head, std::int64_t d) {
    return in(head / h.heads, head % h.heads * h.dim + d);
  };
  const double* x = normalized(check, a.tokens * h.heads, h.dim, of_head, {a.dtype, h.norm_weight, 0}, a.eps);
  expect(check, output, h.dim, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t token = tokens != nullptr ? tokens[row] : row;
    const std::int64_t d = col % h.dim;
    const double* head = x + token * h.heads * h.dim + col - d;
    Expected y{};
    if (d < rotary) {
      const std::int64_t half = rotary / 2;
      const bool neox = a.style == RopeStyle::kNeox;
      const std::int64_t partner = neox ? (d + half) % rotary : d ^ 1;
      const float* cos = a.cos_sin + a.positions[token] * rotary + (neox ? d % half : d / 2);
      y.add(head[d] * cos[0]);
      y.add(head[partner] * cos[half] * (d < partner ? -1 : 1));
    } else {
      y.add(head[d]);
    }
    if (h.fp8_scale == nullptr) return y;
    constexpr double kLargest = largest_value(DType::kE4m3);
    return Expected{fmax(-kLargest, fmin(y.value / *h.fp8_scale, kLargest)), y.terms / *h.fp8_scale};
  });
}

void expect_rope_cache(const RopeCacheArgs& a, Checker& check) {
  auto* const tokens = check.scratch<std::int32_t>(a.tokens);
  tabulate<bool>(check, a.tokens, [=] __host__ __device__(std::int64_t token) {
    tokens[a.slots[token]] = static_cast<std::int32_t>(token);
    return true;
  });
  expect_heads(a, a.q, "q_out", a.rotary, nullptr, check);
  expect_heads(a, a.k, "k_out", a.rotary, tokens, check);
  expect_heads(a, a.v, "v_out", 0, tokens, check);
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
  constexpr double kLargest = largest_value(DType::kE4m3);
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
    return Expected{fmax(-kLargest, fmin(q, kLargest)), 2 * fabs(q) + fmin(least_normal / scale, kLargest)};
  });
}

// What is run.

float eps_in(const OperandSet& set) { return static_cast<float>(set.problem->parameters.at("eps")); }

FusedGemmArgs fused_gemm_sizes(const Case& c) {
  return {.dtype = c.dtype, .m = c.size("m"), .n = c.size("n"), .k = c.size("k"), .activation = activation_of(c)};
}

FusedGemmArgs fused_gemm_args(const Case& c, const OperandSet& set) {
  FusedGemmArgs a = fused_gemm_sizes(c);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.norm_weight = set.find("norm_weight");
  a.eps = eps_in(set);
  a.w = set["w"];
  a.w_stride = set.stride("w");
  a.bias = set.find("bias");
  a.residual = set.find("residual");
  a.residual_stride = a.residual != nullptr ? set.stride("residual") : 0;
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

RopeStyle style_of(const Case& c) { return c.word("style") == "neox" ? RopeStyle::kNeox : RopeStyle::kInterleaved; }

RopeCacheArgs rope_cache_args(const Case& c, const OperandSet& set) {
  const auto heads = [&](const std::string& name, std::int64_t count) {
    const std::int64_t dim = set.operand(name).cols / count;
    const std::int64_t slot = set.stride(name + "_out");
    return RopeCacheHeads{.heads = count,
                          .dim = dim,
                          .in = set[name],
                          .in_stride = set.stride(name),
                          .norm_weight = set.find(name + "_norm"),
                          .out = set[name + "_out"],
                          .out_strides = {kRopeCachePage * slot, dim, slot},
                          .fp8_scale = static_cast<const float*>(set.find(name + "_scale"))};
  };
  return {.dtype = c.dtype,
          .tokens = c.size("tokens"),
          .q = heads("q", c.size("q_heads")),
          .k = heads("k", c.size("kv_heads")),
          .v = heads("v", c.size("kv_heads")),
          .eps = eps_in(set),
          .style = style_of(c),
          .rotary = set.operand("cos_sin").cols,
          .positions = static_cast<const std::int32_t*>(set["positions"]),
          .cos_sin = static_cast<const float*>(set["cos_sin"]),
          .table_rows = set.operand("cos_sin").rows,
          .slots = static_cast<const std::int32_t*>(set["slots"]),
          .page_size = kRopeCachePage,
          .options = set.options};
}

AddRmsNormQuantizeArgs norm_quantize_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .scaling = scaling_of(c),
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .x = set["x"],
          .x_stride = set.stride("x"),
          .residual = set["residual"],
          .residual_stride = set.stride("residual"),
          .weight = set["weight"],
          .eps = eps_in(set),
          .q = set["q"],
          .q_stride = set.stride("q"),
          .scale = static_cast<float*>(set["scale"]),
          .options = set.options};
}

Refusal too_much_x(const Case& c) {
  if (fused_gemm_holds(c.size("m"), c.size("k"), c.size("norm") == 1)) return {};
  return "it holds up to 8 tokens, and 32768 elements of x and the norm's weight";
}

Refusal unserved_heads(const Case& c) {
  const std::int64_t dim = c.size("dim");
  const std::int64_t v_dim = c.size_or("latent", dim);
  if (std::max(c.size("q_heads"), c.size("kv_heads")) > kMaxRopeCacheHeads) return "it takes up to 32768 heads";
  if ((dim | v_dim) % 8 != 0 || std::max(dim, v_dim) > kMaxRopeCacheDim) return "a head is a multiple of 8, up to 512";
  if (rope_cache_turns(style_of(c), c.size_or("rotary", dim))) return {};
  return "it turns up to 256 dimensions: a multiple of 16, or of 8 if interleaved";
}

}  // namespace

Op<FusedGemmArgs>& fused_gemm_op() {
  using baselines::UnfusedGemm;
  const auto workspace = [](const Case& c) { return UnfusedGemm::workspace_bytes(fused_gemm_sizes(c)); };
  const auto prepare = [](const FusedGemmArgs& /*sample*/) -> Launch<FusedGemmArgs> {
    return [unfused = std::make_shared<UnfusedGemm>()](const FusedGemmArgs& args, cudaStream_t stream) {
      return (*unfused)(args, Executor::gpu(stream));
    };
  };
  static Op<FusedGemmArgs> op(
      fused_gemm_spec(),
      {fused_gemm_args,
       expect_fused_gemm,
       {"cublaslt", "loop"},
       {{.name = "kernelmark", .launch = fused_gemm, .decline = too_much_x},
        {.name = "cublaslt", .workspace = workspace, .prepare = prepare},
        {.name = "loop",
         .run_on_host = [](const FusedGemmArgs& args) { KERNELMARK_CUDA(UnfusedGemm()(args, Executor::host())); },
         .workspace = workspace,
         .decline = too_slow_for_a_loop(fused_gemm_spec().problem)}}});
  return op;
}

Op<RopeCacheArgs>& rope_cache_op() {
  const auto workspace = [](const Case& c) {
    return baselines::thrust_rope_cache_workspace(
        {.tokens = c.size("tokens"), .q = {c.size("q_heads")}, .k = {c.size("kv_heads")}});
  };
  static Op<RopeCacheArgs> op(rope_cache_spec(),
                              {rope_cache_args,
                               expect_rope_cache,
                               {"thrust"},
                               {{.name = "kernelmark", .launch = rope_cache, .decline = unserved_heads},
                                thrust_implementation(baselines::thrust_rope_cache, workspace)}});
  return op;
}

Op<AddRmsNormQuantizeArgs>& add_rmsnorm_quantize_op() {
  const auto decline = [](const Case& c) {
    return c.size("cols") % 8 != 0 ? "its cols must be a multiple of 8" : at_most("cols", kMaxNormQuantizeCols)(c);
  };
  static Op<AddRmsNormQuantizeArgs> op(
      add_rmsnorm_quantize_spec(),
      {norm_quantize_args,
       expect_norm_quantize,
       {"thrust"},
       {{.name = "kernelmark", .launch = add_rmsnorm_quantize, .decline = decline},
        thrust_implementation(baselines::thrust_norm_quantize,
                              by_rows_and_cols(baselines::thrust_norm_quantize_workspace))}});
  return op;
}

Ops fused_ops() { return {fused_gemm_op().any(), rope_cache_op().any(), add_rmsnorm_quantize_op().any()}; }

}  // namespace kernelmark::bench
