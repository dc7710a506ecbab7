// What follows lm_head: a token from each row of logits (sample), or the loss and its gradient (cross_entropy).
#include "bench/bench_logits.h"

#include <algorithm>
#include <cmath>

#include "bench/family.h"
#include "bench/logits/sample_passes.h"

namespace kernelmark::bench {
namespace {

/// Token ids pass through fp32 in the harness.
constexpr std::int64_t kMaxVocabulary = 1 << 24;

Operand for_each_row(const Case& c, std::string name, OperandKind kind, DType dtype, Values values = {}) {
  return {std::move(name), kind, dtype, 1, c.size("rows"), values};
}

float fraction(const Case& c, const char* percent) { return static_cast<float>(c.size_or(percent, 0)) / 100; }

Refusal vast_vocabulary(const Case& c) {
  return c.size("cols") > kMaxVocabulary ? Refusal("cols must be at most 2^24") : Refusal();
}

/// Has a flag. An explicit shape runs without the filter, and a model's at `usual`.
Axis filter_axis(const char* name, std::int64_t min, std::int64_t max, std::int64_t off, std::int64_t usual,
                 const std::string& help) {
  return {.name = name,
          .min = min,
          .max = max,
          .sweep = {off},
          .unnamed = std::to_string(off),
          .help = help + (usual != off ? "; in a model, " + std::to_string(usual) : ""),
          .model_value = [usual](const Model& /*model*/) { return std::to_string(usual); }};
}

Problem sample_problem(const Case& c) {
  // The probability of the token of rank r is about r^-1.2: some rows have a nucleus of one, and others of thousands.
  const Values zipf{.low = -2, .high = -0.8F, .kind = Values::Kind::kExponential};
  Problem out{{matrix(c, "logits", OperandKind::kInput, zipf),
               for_each_row(c, "uniform", OperandKind::kInput, DType::kFp32, {0, 1 - 0x1p-23F})},
              4 * elements(c)};
  const auto add = [&](const char* name, DType dtype, float value) {
    out.operands.push_back(for_each_row(c, name, OperandKind::kInput, dtype, {value, value}));
  };
  add("temperature", DType::kFp32, 1);
  if (c.find("top_k") != nullptr) add("top_k", DType::kInt32, static_cast<float>(c.size("top_k")));
  for (const char* filter : {"top_p", "min_p"}) {
    if (c.find(filter) != nullptr) add(filter, DType::kFp32, fraction(c, filter));
  }
  out.operands.push_back(for_each_row(c, "token_ids", OperandKind::kOutput, DType::kInt32));
  return out;
}

Problem cross_entropy_problem(const Case& c) {
  return {{matrix(c, "logits", OperandKind::kInOut, {.low = -8, .high = 8, .row_halvings = 2}),
           for_each_row(c, "targets", OperandKind::kInput, DType::kInt32, {0, static_cast<float>(c.size("cols") - 1)}),
           {"grad_scale", OperandKind::kInput, DType::kFp32, 1, 1, {0.25F, 0.75F}},
           for_each_row(c, "loss", OperandKind::kOutput, DType::kFp32)},
          7 * elements(c),
          {{"ignore_index", CrossEntropyArgs{}.ignore_index},
           {"label_smoothing", fraction(c, "smoothing")},
           {"softcap", static_cast<double>(c.size_or("softcap", 0))}}};
}

CheckPasses cross_entropy_passes(const Case& c, const Problem& problem) {
  const auto last = static_cast<float>(c.size("cols") - 1);
  const float middle = std::floor(last / 2);
  const auto ignored = static_cast<float>(CrossEntropyArgs{}.ignore_index);
  CheckPasses passes = softmax_passes(problem["logits"]);
  std::ranges::find(passes, "masked", &CheckPass::name)->changes.push_back(repeating("targets", {middle}));
  passes.push_back({"edge targets", "the last and the first column in turn", {repeating("targets", {last, 0})}});
  passes.push_back({"ignored rows", "every other target is ignore_index", {repeating("targets", {ignored, middle})}});
  return passes;
}

std::vector<Feature> cross_entropy_features(const Case& c) {
  std::vector<Feature> features;
  if (c.find("smoothing") != nullptr) features.push_back({"label_smoothing", "label smoothing"});
  if (c.find("softcap") != nullptr) features.push_back({"softcap", "a softcap"});
  return features;
}

// Neither op has `calls`, since a forward pass ends with the logits. Each sees the whole vocabulary, whatever the
// ranks.

std::vector<LayerShape> sample_shapes(const Model& model, std::int64_t tokens) {
  return shapes_of({{"logits", logit_rows(model, tokens), model.vocab, 0}});
}

std::vector<LayerShape> cross_entropy_shapes(const Model& model, std::int64_t tokens) {
  std::vector<LayerShape> shapes = shapes_of({{"logits", tokens, model.vocab, 0}});
  if (model.logit_softcap > 0) shapes[0].shape.emplace_back("softcap", std::llround(std::ceil(model.logit_softcap)));
  return shapes;
}

}  // namespace

OpSpec sample_spec() {
  return {.name = "sample",
          .axes = {{"rows"},
                   {"cols"},
                   filter_axis("top_k", 0, kMaxVocabulary, 0, 50, "Tokens that sampling keeps, or 0 for all"),
                   filter_axis("top_p", 1, 100, 100, 90, "Percent of the probability that sampling keeps"),
                   filter_axis("min_p", 0, 100, 0, 0,
                               "Percent of the likeliest token's probability that a sampled one needs")},
          .roles = {"logits"},
          .model_shapes = sample_shapes,
          .problem = sample_problem,
          .decline = vast_vocabulary,
          .check_passes = sample_passes,
          .strided = {"logits"}};
}

OpSpec cross_entropy_spec() {
  return {.name = "cross_entropy",
          .axes = {{"rows"}, {"cols"}, off_at_0("smoothing", 100), off_at_0("softcap", kMaxSoftcap)},
          .roles = {"logits"},
          .model_shapes = cross_entropy_shapes,
          .problem = cross_entropy_problem,
          .decline = vast_vocabulary,
          .check_passes = cross_entropy_passes,
          .strided = {"logits"},
          .features = cross_entropy_features};
}

std::vector<OpSpec> logits_family() { return {sample_spec(), cross_entropy_spec()}; }

}  // namespace kernelmark::bench
