// The implementations of bench_logits.
#include "baselines/logits/logits.h"

#include "bench/bench_logits.h"
#include "bench/family.h"
#include "bench/logits/checks.h"

namespace kernelmark::bench {
namespace {

SampleArgs sample_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .logits = set["logits"],
          .logits_stride = set.stride("logits"),
          .uniform = static_cast<const float*>(set["uniform"]),
          .token_ids = static_cast<std::int32_t*>(set["token_ids"]),
          .temperature = static_cast<const float*>(set["temperature"]),
          .top_k = static_cast<const std::int32_t*>(set.find("top_k")),
          .top_p = static_cast<const float*>(set.find("top_p")),
          .min_p = static_cast<const float*>(set.find("min_p")),
          .options = set.options};
}

CrossEntropyArgs cross_entropy_args(const Case& c, const OperandSet& set) {
  return {.dtype = c.dtype,
          .rows = c.size("rows"),
          .cols = c.size("cols"),
          .logits = set["logits"],
          .logits_stride = set.stride("logits"),
          .targets = static_cast<const std::int32_t*>(set["targets"]),
          .loss = static_cast<float*>(set["loss"]),
          .grad_scale = static_cast<const float*>(set["grad_scale"]),
          .label_smoothing = static_cast<float>(set.problem->parameters.at("label_smoothing")),
          .softcap = static_cast<float>(set.problem->parameters.at("softcap")),
          .options = set.options};
}

Refusal too_many_to_sort(const Case& c) {
  return elements(c) > baselines::kMostSortedLogits ? Refusal("it sorts fewer than 2^31 logits") : Refusal();
}

Implementation<CrossEntropyArgs> with_every_feature(Implementation<CrossEntropyArgs> implementation) {
  implementation.features = {kEveryFeature};
  return implementation;
}

}  // namespace

Op<SampleArgs>& sample_op() {
  static Op<SampleArgs> op(
      sample_spec(),
      {.make_args = sample_args,
       .expect = expect_sample,
       .references = {"cub", "loop"},
       .implementations = {{.name = "kernelmark", .launch = sample, .decline = at_most("cols", kMaxSampleCols)},
                           {.name = "cub",
                            .launch = baselines::cub_sample,
                            .workspace = by_rows_and_cols(baselines::cub_sample_workspace),
                            .decline = too_many_to_sort},
                           {.name = "loop",
                            .run_on_host = baselines::sample_on_host,
                            .decline = too_slow_for_a_loop(sample_spec().problem)}}});
  return op;
}

Op<CrossEntropyArgs>& cross_entropy_op() {
  static Op<CrossEntropyArgs> op(
      cross_entropy_spec(),
      {.make_args = cross_entropy_args,
       .expect = expect_cross_entropy,
       .references = {"cub", "thrust"},
       .implementations = {
           with_every_feature({.name = "kernelmark", .launch = cross_entropy}),
           with_every_feature({.name = "cub", .launch = baselines::cub_cross_entropy}),
           with_every_feature(thrust_implementation(baselines::thrust_cross_entropy,
                                                    by_rows_and_cols(baselines::thrust_cross_entropy_workspace)))}});
  return op;
}

Ops logits_ops() { return {sample_op().any(), cross_entropy_op().any()}; }

}  // namespace kernelmark::bench
