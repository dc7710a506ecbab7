// FP8 as it is served: 16-bit activations are quantized in front of every projection of a model (quantize), and then
// Y[m, n] = X[m, k] W[n, k]^T is computed from scaled e4m3 operands (gemm_fp8).
#include "bench/bench_fp8.h"

#include "bench/bench_gemm.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/model/weights.h"

namespace kernelmark::bench {
namespace {

std::vector<LayerShape> gemm_shapes(const Model& model, std::int64_t tokens) {
  return quantized_projection_shapes(with_weights(model, "fp8"), tokens);
}

std::vector<LayerShape> quantize_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes = gemm_shapes(model, tokens);
  for (LayerShape& layer : shapes)
    layer.shape = {{"rows", layer.shape.front().value}, {"cols", layer.shape.back().value}};
  return shapes;
}

DType format_of(const Case& c) {
  const std::string* format = c.find("format");
  return format != nullptr && *format == "e5m2" ? DType::kE5m2 : DType::kE4m3;
}

Problem quantize_problem(const Case& c) {
  constexpr float kRange = 4;
  const Scaling scaling = scaling_of(c);
  const auto scales = [&](const char* name, OperandKind kind, Values values = {}) {
    return activation_scales(name, kind, scaling, c.size("rows"), c.size("cols"), values);
  };
  std::vector<Operand> operands = {
      matrix(c, "x", OperandKind::kInput, {.low = -kRange, .high = kRange, .row_halvings = 3}),
      {"q", OperandKind::kOutput, format_of(c), c.size("rows"), c.size("cols")}};
  if (scaling == Scaling::kTensor) {
    // The last step's maximum was a little smaller, so some elements saturate.
    const float fitting = kRange / largest_value(format_of(c));
    operands.push_back(scales("scale", OperandKind::kInput, {.low = 0.9F * fitting, .high = 0.97F * fitting}));
    operands.push_back(scales("amax", OperandKind::kInOut, {.low = 0, .high = kRange / 16}));
  } else {
    operands.push_back(scales("scale", OperandKind::kOutput));
  }
  return {operands, 2 * elements(c)};
}

Problem gemm_problem(const Case& c) {
  constexpr float kLargest = largest_value(DType::kE4m3);
  constexpr Values kElements{.low = -kLargest, .high = kLargest};
  // Far enough apart that a kernel which takes its neighbour's scale is wrong.
  constexpr Values kScales{.low = 0.25F / kLargest, .high = 1.75F / kLargest};
  const std::int64_t m = c.size("m");
  const std::int64_t n = c.size("n");
  const std::int64_t k = c.size("k");
  const Scaling scaling = scaling_of(c);
  Operand w_scale = activation_scales("w_scale", OperandKind::kWeight, scaling, n, k, kScales);
  if (scaling == Scaling::kBlock) {
    w_scale.rows = scale_blocks(n);
    w_scale.cols = weight_scale_stride(k);
  }
  return {.operands = {{"x", OperandKind::kInput, DType::kE4m3, m, k, kElements},
                       activation_scales("x_scale", OperandKind::kInput, scaling, m, k, kScales),
                       {"w", OperandKind::kWeight, DType::kE4m3, n, k, kElements},
                       w_scale,
                       {"y", OperandKind::kOutput, c.dtype, m, n}},
          .flops = product_problem(c).flops,
          .factors = DType::kE4m3};
}

CheckPasses quantize_passes(const Case& c, const Problem& problem) {
  const Operand& x = problem["x"];
  CheckPasses passes = {{"spikes", "x - 200 at one place in each row", {{.operand = x.name, .spike = -kFar}}},
                        {"first column", "the first column of x is 200", {with_columns(x, {0}, kFar)}},
                        {"last column", "the last column of x is 200", {with_columns(x, {x.cols - 1}, kFar)}},
                        {"zero rows", "every other row of x is 0", {with_zero_rows(x)}}};
  add_beyond_fp16(passes, c.dtype, {x});
  return passes;
}

}  // namespace

OpSpec quantize_spec() {
  const Axis format{
      .name = "format", .words = {"e4m3", "e5m2"}, .sweep = {0}, .unnamed = "e4m3", .help = "What quantize makes"};
  return {.name = "quantize",
          .axes = {{"rows"}, {"cols"}, scaling_axis(), format},
          .roles = projection_roles(),
          .model_shapes = quantize_shapes,
          .problem = quantize_problem,
          .decline = only_16_bits,
          .counters = {{kFormatError}},
          .pass = {.variant = "FP8", .variant_axis = "scaling", .not_with = {"format"}},
          .check_passes = quantize_passes,
          .strided = {"x", "q"}};
}

OpSpec gemm_fp8_spec() {
  return {.name = "gemm_fp8",
          .axes = {{"m"}, {"n"}, {"k"}, scaling_axis()},
          .roles = projection_roles(),
          .model_shapes = gemm_shapes,
          .problem = gemm_problem,
          .decline = only_16_bits,
          .counters = {{kFormatError}},
          .pass = {.variant = "FP8", .variant_axis = "scaling", .replaces = "gemm"},
          .check_passes = fp8_product_passes,
          .strided = {"x", "w", "y"}};
}

std::vector<OpSpec> fp8_family() { return {quantize_spec(), gemm_fp8_spec()}; }

}  // namespace kernelmark::bench
