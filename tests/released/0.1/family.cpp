// A family on the host alone, through the parts of release 0.1's headers that its examples leave out.
#include "bench/family.h"

#include <algorithm>
#include <cmath>

#include "bench/harness/measure/checker.h"
#include "bench/harness/program.h"

using namespace kernelmark;
using namespace kernelmark::bench;

namespace {

struct CountArgs {
  std::int64_t cols;
  std::int64_t small;
  const float* x;
  const float* table;
  float* y;
};

Problem problem(const Case& c) {
  const Values split{.low = 0.5, .high = 1.5, .kind = Values::Kind::kSplit, .small = c.size("sparsity")};
  constexpr Values kTable{.kind = Values::Kind::kAngles, .theta = 1e4};
  return {{{"x", OperandKind::kInput, DType::kFp32, 1, c.size("k"), split},
           {"table", OperandKind::kTable, DType::kFp32, 8, 4, kTable},
           {"y", OperandKind::kOutput, DType::kFp32, 1, 2}}};
}

CountArgs make_args(const Case& c, const OperandSet& set) {
  return {c.size("k"), c.size("sparsity"), static_cast<const float*>(set["x"]), static_cast<const float*>(set["table"]),
          static_cast<float*>(set["y"])};
}

/// How many elements of x are small, and the table's last entry.
void count(const CountArgs& a) {
  a.y[0] = static_cast<float>(std::count_if(a.x, a.x + a.cols, [](float x) { return std::abs(x) <= 0.5F; }));
  a.y[1] = a.table[31];
}

void expect_count(const CountArgs& a, Checker& check) {
  const auto evaluate = [&](Expected* out, std::int64_t /*first*/, std::int64_t /*count*/, std::int64_t /*cols*/) {
    out[0] = {static_cast<double>(a.small), 0};
    out[1] = {std::sin(0.07), 0};
  };
  check.compare_output("y", 1, evaluate);
  const float value = 1.25;
  const Expected exact{1, 0};
  check.report_error(kFormatError, &value, &exact, 1);
}

}  // namespace

int main(int argc, char** argv) {
  const Op<CountArgs> op({
      .name = "count",
      .axes = {{"k"}, {.name = "sparsity", .min = 0, .max = 100, .sweep = {10}}},
      .model_shapes =
          [](const Model& model, std::int64_t) {
            return std::vector<LayerShape>{{"x", {{"k", std::ssize(forward_pass(model))}}, 0}};
          },
      .problem = problem,
      .make_args = make_args,
      .expect = expect_count,
      .references = {"loop"},
      .implementations = {{.name = "loop", .run_on_host = count, .decline = too_slow_for_a_loop(problem)},
                          {.name = "mine", .run_on_host = count}},
      .counters = {{kFormatError}},
      .decline = only_16_bits,
  });
  return run_program(argc, argv, {op.any()});
}
