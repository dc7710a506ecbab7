#include "bench/w4a16/axes.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/model/weights.h"

namespace kernelmark::bench {
namespace {

std::string weights_of(const Shape& shape) {
  const auto found = std::ranges::find(shape, "weights", &AxisValue::axis);
  return found != shape.end() ? found->value : "plain";
}

}  // namespace

Axis group_axis() {
  return {.name = "group", .optional = true, .max = std::int64_t{1} << 30, .unnamed_in = [](const Shape& shape) {
            return std::to_string(usual_group(weights_of(shape)));
          }};
}

WeightFormat weight_format(const Case& c) {
  const std::string word = weights_of(c.shape);
  if (word == "gptq") return WeightFormat::kGptq;
  if (word == "awq") return WeightFormat::kAwq;
  if (word == "mxfp4") return WeightFormat::kMxfp4;
  return word == "fp8" ? WeightFormat::kFp8 : WeightFormat::kPlain;
}

std::int64_t group_of(const Case& c) { return c.size_or("group", usual_group(weights_of(c.shape))); }

void take_group_from_model(Case& c, std::int64_t longest_k) {
  const auto& stored = c.model->quantization;
  if (!stored || stored->w4_layout() != weights_of(c.shape) || c.find("group") != nullptr) return;
  const std::int64_t group = stored->group > 0 ? stored->group : longest_k;
  if (group != group_of(c)) c.shape.emplace_back("group", group);
}

Refusal does_not_fit_4_bits(const Case& c, const char* n_axis, const char* k_axis) {
  const std::int64_t group = group_of(c);
  const bool is_fp4 = weight_format(c) == WeightFormat::kMxfp4;
  if (is_fp4 && group != kMxfp4Group) return "MXFP4's group is 32";
  if (group != 32 && group != 64 && group % 128 != 0 && group < c.size(k_axis))
    return fmt::format("group must be 32, 64, a multiple of 128, or all of {}", k_axis);
  if (const int step = is_fp4 ? kMxfp4Group : 8; c.size(k_axis) % step != 0)
    return fmt::format("{} needs {} to be a multiple of {}", c.word("weights"), k_axis, step);
  if (weight_format(c) == WeightFormat::kAwq && c.size(n_axis) % 8 != 0)
    return fmt::format("awq needs {} to be a multiple of 8", n_axis);
  return {};
}

}  // namespace kernelmark::bench
