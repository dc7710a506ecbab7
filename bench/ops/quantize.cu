// The check and the implementations of quantize.
#include <algorithm>

#include "baselines/common/fp8.cuh"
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
  // One that declares a term error may divide approximately. Otherwise every bit is as the header says.
  const double slack = check.precision().term_error;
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
    const auto scale = [=] __host__ __device__(std::int64_t block, std::int64_t row) {
      return Expected{scales[block * args.rows + row], scales[block * args.rows + row]};
    };
    slack > 0 ? expect(check, "scale", 1, scale) : expect_exactly(check, "scale", scale);
  }
  expect_exactly(check, "q", [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const float scale = scales[reference.group_of(row, col)];
    const double larger = reference.output(row, col, scale, 1 + slack);
    const bool took_larger = baselines::load_any(args.format, args.q, row * args.q_stride + col) == larger;
    return Expected{took_larger ? larger : reference.output(row, col, scale, 1 - slack), 0};
  });

  if (check.is_untimed_pass()) return;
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

QuantizeArgs make_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .format = set.operand("q").dtype,
          .scaling = scaling_of(c),
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .x = set["x"],
          .x_stride = set.stride("x"),
          .q = set["q"],
          .q_stride = set.stride("q"),
          .scale = static_cast<float*>(set["scale"]),
          .amax = scaling_of(c) == Scaling::kTensor ? static_cast<float*>(set["amax"]) : nullptr,
          .options = set.options};
}

}  // namespace

Op<QuantizeArgs>& quantize_op() {
  static Op<QuantizeArgs> op(
      quantize_spec(),
      {
          .make_args = make_args,
          .expect = expect_quantize,
          .references = {"thrust"},
          .implementations = {{.name = "kernelmark", .launch = quantize},
                              thrust_implementation(baselines::thrust_quantize,
                                                    by_rows_and_cols(baselines::thrust_quantize_workspace))},
      });
  return op;
}

}  // namespace kernelmark::bench
