#include <gtest/gtest.h>

#include "bench/bench_step.h"

namespace kernelmark::bench {
namespace {

TEST(DecodeStep, ShrinksByALayerAtATimeAndSaysSoAfterItsContext) {
  const auto model = std::make_shared<Model>();
  model->layers = 3;
  const OpSpec spec = decode_step_spec();
  std::vector<std::string> names;
  const Case whole{.model = model, .shape = {{"batch", 1}, {"context", 8}, {"kv", "fp8"}}};
  for (std::optional<Case> c = whole; c; c = spec.smaller(*c)) {
    std::string& name = names.emplace_back();
    for (const AxisValue& given : c->shape) name += "/" + given.axis + ":" + given.value;
  }
  EXPECT_EQ(names, (std::vector<std::string>{"/batch:1/context:8/kv:fp8", "/batch:1/context:8/layers:2/kv:fp8",
                                             "/batch:1/context:8/layers:1/kv:fp8"}));
}

}  // namespace
}  // namespace kernelmark::bench
