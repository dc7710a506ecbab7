// 16-bit activations to FP8, in front of every projection of a model.
#include <algorithm>

#include "baselines/quantize/reference.cuh"
#include "baselines/quantize/thrust.h"
#include "bench/bench_fp8.h"
#include "bench/family.h"
#include "bench/fp8/scaling.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

// What is right.

void expect_quantize(const QuantizeArgs& args, Checker& check) {
  const baselines::QuantizeReference reference(args);
  const bool given = args.scaling == Scaling::kTensor;
  const float* largest = tabulate<float>(check, reference.groups(), [=] __host__ __device__(std::int64_t group) {
    return reference.largest_magnitude(group);
  });
  const float* scales = tabulate<float>(check, reference.groups(), [=] __host__ __device__(std::int64_t group) {
    return given ? *args.scale : reference.scale(largest[group]);
  });

  if (given) {
    expect_exactly(check, "amax", [=] __host__ __device__(std::int64_t, std::int64_t) {
      float amax = *args.amax;
      for (std::int64_t row = 0; row < args.rows; ++row) amax = fmaxf(amax, largest[row]);
      return Expected{amax, 0};
    });
  } else {
    expect_exactly(check, "scale", [=] __host__ __device__(std::int64_t block, std::int64_t row) {
      return Expected{scales[block * args.rows + row], 0};
    });
  }
  expect_exactly(check, "q", [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return Expected{reference.output(row, col, scales[reference.group_of(row, col)]), 0};
  });

  const std::int64_t sample = std::min<std::int64_t>(args.rows * args.cols, 1 << 20);
  const float* restored = tabulate<float>(check, sample, [=] __host__ __device__(std::int64_t i) {
    const float scale = scales[reference.group_of(i / args.cols, i % args.cols)];
    return static_cast<float>(reference.output(i / args.cols, i % args.cols, scale) * scale);
  });
  const Expected* original = tabulate<Expected>(check, sample, [=] __host__ __device__(std::int64_t i) {
    return Expected{reference.input(i / args.cols, i % args.cols), 0};
  });
  check.report_error(kFormatError, restored, original, sample);
}

// What is run.

std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  std::vector<RowOp> inputs;
  for (const Projection& projection : projections(model)) {
    const Usage usage = usage_of(model, projection, tokens);
    inputs.push_back({projection.role, usage.rows, projection.k, usage.calls});
  }
  return shapes_of(inputs);
}

DType format_of(const Case& c) {
  const std::string* format = c.find("format");
  return format != nullptr && *format == "e5m2" ? DType::kE5m2 : DType::kE4m3;
}

Problem problem(const Case& c) {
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

QuantizeArgs make_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .format = format_of(c),
          .scaling = scaling_of(c),
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .x = set["x"],
          .x_stride = c.size("cols"),
          .q = set["q"],
          .q_stride = c.size("cols"),
          .scale = static_cast<float*>(set["scale"]),
          .amax = scaling_of(c) == Scaling::kTensor ? static_cast<float*>(set["amax"]) : nullptr,
          .options = set.options};
}

}  // namespace

Op<QuantizeArgs>& quantize_op() {
  static Op<QuantizeArgs> op({
      .name = "quantize",
      .axes = {{"rows"},
               {"cols"},
               scaling_axis(),
               {.name = "format", .words = {"e4m3", "e5m2"}, .sweep = {0}, .unnamed = "e4m3"}},
      .roles = projection_roles(),
      .model_shapes = model_shapes,
      .problem = problem,
      .make_args = make_args,
      .expect = expect_quantize,
      .references = {"thrust"},
      .implementations = {{.name = "kernelmark", .launch = quantize},
                          thrust_implementation(baselines::thrust_quantize,
                                                by_rows_and_cols(baselines::thrust_quantize_workspace))},
      .counters = {{kFormatError}},
      .decline = only_16_bits,
  });
  return op;
}

}  // namespace kernelmark::bench
