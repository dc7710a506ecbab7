// Y[m, n] = X[m, k] W[n, k]^T with 4-bit weights, as GPTQ, AWQ and MXFP4 checkpoints store them, for every projection
// of a model.
#include "bench/bench_w4a16.h"

#include "bench/bench_gemm.h"
#include "bench/family.h"
#include "bench/fp8/format_error.h"
#include "bench/model/weights.h"
#include "bench/w4a16/axes.h"

namespace kernelmark::bench {
namespace {

std::string layout_for(const Model& model) { return w4_layout_of(model).empty() ? "gptq" : w4_layout_of(model); }

std::vector<LayerGap> act_order_gaps(const Model& model) {
  if (!model.quantization || !model.quantization->act_order) return {};
  return {{"g_idx", "an activation order (desc_act) is not covered, so its weights run as if they had none"}};
}

Problem w4a16_problem(const Case& c) {
  Problem problem{.operands = w4_tensors(c).operands(), .flops = product_problem(c).flops};
  problem.operands.insert(problem.operands.begin(), {"x", OperandKind::kInput, c.dtype, c.size("m"), c.size("k")});
  problem.operands.push_back({"y", OperandKind::kOutput, c.dtype, c.size("m"), c.size("n")});
  return problem;
}

}  // namespace

W4Tensors w4_tensors(const Case& c) {
  return {w4_shape(c.dtype, weight_format(c), c.size("n"), c.size("k"), group_of(c))};
}

OpSpec gemm_w4a16_spec() {
  const Axis weights{
      .name = "weights", .words = {kW4Layouts.begin(), kW4Layouts.end()}, .sweep = {0}, .model_value = layout_for};
  return {.name = "gemm_w4a16",
          .axes = {{"m"}, {"n"}, {"k"}, weights, group_axis()},
          .roles = projection_roles(),
          .model_shapes =
              [](const Model& model, std::int64_t tokens) {
                return quantized_projection_shapes(with_weights(model, layout_for(model)), tokens);
              },
          .problem = w4a16_problem,
          .decline = [](const Case& c) { return only_16_bits(c) ? only_16_bits(c) : does_not_fit_4_bits(c, "n", "k"); },
          .counters = {{kFormatError}},
          .pass = {.variant = kW4Pass, .variant_axis = "weights", .replaces = "gemm"},
          .check_passes = [](const Case& c, const Problem& problem) { return w4_tensors(c).product_passes(problem); },
          .strided = {"x", "qweight", "scales", "qzeros", "y"},
          .fit_to_model = [](Case& c) { take_group_from_model(c, c.size("k")); },
          .model_gaps = act_order_gaps};
}

std::vector<OpSpec> w4a16_family() { return {gemm_w4a16_spec()}; }

}  // namespace kernelmark::bench
