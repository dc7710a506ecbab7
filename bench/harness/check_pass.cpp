#include "bench/harness/check_pass.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace kernelmark::bench {
namespace {

using MakeChange = std::function<Change(const Operand&)>;

/// `input` has "{}" for the operands' names.
void add_pass(CheckPasses& passes, const std::string& name, const std::string& input,
              const std::vector<Operand>& operands, const MakeChange& change) {
  if (operands.empty()) return;
  std::vector<std::string> names;
  std::vector<Change> changes;
  for (const Operand& operand : operands) {
    names.push_back(operand.name);
    changes.push_back(change(operand));
  }
  passes.push_back({name, fmt::format(fmt::runtime(input), fmt::join(names, ", ")), changes});
}

bool is_uniform_float(const Operand& operand) {
  return operand.dtype != DType::kInt32 && size_of(operand.dtype) > 1 && !operand.generator;
}

}  // namespace

Change scaled(const Operand& operand, float factor) { return {.operand = operand.name, .scale = {.by_row = {factor}}}; }

Change shifted(const Operand& operand, float amount) {
  return {.operand = operand.name, .shift = {.by_row = {amount}}};
}

Change with_mixed_signs(const Operand& operand) {
  return {.operand = operand.name, .scale = {.by_col = {-1, 1, 1, -1, -1, 1, -1}}};
}

Change within(const Operand& operand, float size) { return {.operand = operand.name, .values = Values{-size, size}}; }

Change repeating(std::string operand, std::vector<float> values) {
  return {.operand = std::move(operand), .scale = {.by_row = {0}}, .shift = {.by_col = std::move(values)}};
}

Change with_zero_rows(const Operand& operand) { return {.operand = operand.name, .scale = {.by_row = {0, 1}}}; }

Change with_columns(const Operand& operand, const std::vector<std::int64_t>& columns, float value) {
  Change change{.operand = operand.name,
                .scale = {.by_col = std::vector<float>(operand.cols, 1)},
                .shift = {.by_col = std::vector<float>(operand.cols, 0)}};
  for (const std::int64_t column : columns) {
    change.scale.by_col.at(column) = 0;
    change.shift.by_col.at(column) = value;
  }
  return change;
}

Change with_edges(const Operand& operand, float value) { return with_columns(operand, {0, operand.cols - 1}, value); }

Change with_head_edges(const Operand& operand, std::int64_t dim) {
  std::vector<std::int64_t> edges;
  for (std::int64_t first = 0; first < operand.cols; first += dim) edges.insert(edges.end(), {first, first + dim - 1});
  return with_columns(operand, edges, std::sqrt(static_cast<float>(dim)));
}

Change masked(const Operand& operand) {
  std::vector<float> mask(operand.cols, -HUGE_VALF);
  std::fill(mask.begin() + operand.cols / 3, mask.end() - operand.cols / 3, 0.0F);
  return {.operand = operand.name, .shift = {.by_col = mask}};
}

void add_beyond_fp16(CheckPasses& passes, DType dtype, const std::vector<Operand>& operands) {
  if (dtype == DType::kFp16) return;
  add_pass(passes, "beyond fp16", "{} times 2^17", operands, [](const Operand& o) { return scaled(o, kBeyondFp16); });
}

CheckPasses softmax_passes(const Operand& x) {
  constexpr double kExponentError = 0x1p-22;  // Of a logit's size, for a kernel that scales before it subtracts.
  const std::string& name = x.name;
  CheckPasses passes = {
      {"shifted up", name + " + 200", {shifted(x, kFar)}, kFar * kExponentError},
      {"shifted down", name + " - 60000", {shifted(x, kVeryNegative)}, -kVeryNegative * kExponentError},
      {"spikes", name + " + 200 at one place in each row", {{.operand = name, .spike = kFar}}, kFar * kExponentError},
      {"edges", "the first and the last column of " + name + " are 200", {with_edges(x, kFar)}, kFar * kExponentError},
      {"masked", name + " is -inf outside the middle third of each row", {masked(x)}}};
  if (x.dtype != DType::kFp16)
    passes.push_back({"beyond fp16", name + " + 2^17", {shifted(x, kBeyondFp16)}, kBeyondFp16 * kExponentError});
  return passes;
}

CheckPasses guess_passes(const Problem& problem) {
  std::vector<Operand> inputs;
  std::vector<Operand> weights;
  for (const Operand& operand : problem.operands) {
    if (!operand.is_read() || !is_uniform_float(operand) || operand.kind == OperandKind::kTable) continue;
    const bool is_centred = operand.values.low < 0 && operand.values.high > 0;
    if (operand.kind != OperandKind::kWeight && is_centred) inputs.push_back(operand);
    if (operand.kind == OperandKind::kWeight && !is_centred) weights.push_back(operand);
  }
  // As large as the rest of the row's norm, and far above any other element.
  const auto with_dominant = [](const Operand& o, std::int64_t column) {
    return with_columns(o, {column}, std::max(kFar, o.values.high * std::sqrt(static_cast<float>(o.cols))));
  };

  CheckPasses passes;
  add_pass(passes, "shifted up", "{} + 200", inputs, [](const Operand& o) { return shifted(o, kFar); });
  add_pass(passes, "shifted down", "{} - 200", inputs, [](const Operand& o) { return shifted(o, -kFar); });
  add_pass(passes, "spikes", "{} + 200 at one place in each row", inputs,
           [](const Operand& o) { return Change{.operand = o.name, .spike = kFar}; });
  add_pass(passes, "first column", "the first column of {} dominates", inputs,
           [&](const Operand& o) { return with_dominant(o, 0); });
  add_pass(passes, "last column", "the last column of {} dominates", inputs,
           [&](const Operand& o) { return with_dominant(o, o.cols - 1); });
  add_pass(passes, "masked", "{} is -inf outside the middle third of each row", inputs, masked);
  add_pass(passes, "tiny rows", "{} times 2^-10", inputs, [](const Operand& o) { return scaled(o, 0x1p-10F); });
  add_pass(passes, "zero rows", "every other row of {} is 0", inputs, with_zero_rows);
  add_pass(passes, "signed weights", "{} of both signs", weights, with_mixed_signs);
  std::erase_if(inputs, [](const Operand& o) { return o.dtype == DType::kFp16; });
  add_beyond_fp16(passes, DType::kBf16, inputs);
  for (CheckPass& pass : passes) pass.is_guess = true;
  return passes;
}

}  // namespace kernelmark::bench
