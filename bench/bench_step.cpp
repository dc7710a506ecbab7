// A model's whole decode step, from the embedding to the sampled token, on random weights of full size.
#include "bench/bench_step.h"

#include <algorithm>
#include <iterator>

#include "bench/bench_moe.h"
#include "bench/family.h"
#include "bench/model/weights.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kMaxStepBatch = 1 << 16;

/// A sweep of token counts gets one step, and not one for each count.
std::vector<LayerShape> step_shapes(const Model& model, std::int64_t tokens) {
  if (!model.step_context && tokens != 1) return {};
  return {{"step", {{"batch", tokens}, {"context", decode_context(model)}}, 0}};
}

Axis stored_weights_axis() {
  Axis axis = weights_axis();
  axis.model_value = [](const Model& model) -> std::string {
    if (is_stored_as(model, "fp8")) return "fp8";
    return w4_layout_of(model).empty() ? "plain" : w4_layout_of(model);
  };
  return axis;
}

bool is_too_large(const Case& c) { return c.size("batch") > kMaxStepBatch || c.size("context") > INT32_MAX / 1024; }

Refusal step_not_served(const Case& c) {
  return is_too_large(c) ? "a step has up to 2^16 sequences of under 2^21 keys" : step_layout(c).refusal;
}

Problem step_problem(const Case& c) {
  if (is_too_large(c)) return {};
  const StepLayout layout = step_layout(c);
  if (layout.refusal) return {};
  return {.operands = layout.operands.all(), .flops = layout.flops, .least_sets = 1};
}

/// Leaves out of the name what does not change the step.
void drop_idle_axes(Case& c) {
  std::erase_if(c.shape, [&](const AxisValue& given) {
    return (given.axis == "ep" && !c.model->experts) ||
           (given.axis == "layers" && std::stoll(given.value) >= c.model->layers);
  });
}

std::optional<Case> with_a_layer_less(Case c) {
  const std::int64_t layers = c.size_or("layers", c.model->layers);
  if (layers == 1) return std::nullopt;
  std::erase_if(c.shape, [](const AxisValue& given) { return given.axis == "layers"; });
  const auto context = std::ranges::find(c.shape, "context", &AxisValue::axis);
  c.shape.insert(std::next(context), AxisValue("layers", layers - 1));
  return c;
}

}  // namespace

OpSpec decode_step_spec() {
  const Axis layers{.name = "layers",
                    .min = 0,
                    .sweep = {0},
                    .unnamed = "0",
                    .help = "A whole step runs only a model's first so many layers, or with 0 all that fit"};
  const OwnCounter rate{
      .name = "tokens_per_second",
      .value = [](const Case& c, double /*reference_us*/) { return static_cast<double>(c.size("batch")); },
      .is_rate = true};
  return {.name = "decode_step",
          .axes = {{"batch"}, {"context"}, layers, stored_weights_axis(), kv_axis(), ep_axis()},
          .roles = {"step"},
          .model_shapes = step_shapes,
          .problem = step_problem,
          .decline = step_not_served,
          .counters = {rate},
          .check_passes = no_check_passes,
          .fit_to_model = drop_idle_axes,
          .smaller = with_a_layer_less,
          .has_costly_reference = true};
}

std::vector<OpSpec> step_family() { return {decode_step_spec()}; }

}  // namespace kernelmark::bench
