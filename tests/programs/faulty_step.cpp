// bench_step with a row for each kind of kernel, whose chain lacks the last call of that kind.
#include <algorithm>

#include "bench/bench_step.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/step/launch.h"

namespace {

using namespace kernelmark;
using namespace kernelmark::bench;

template <class Dropped>
void add_without(const std::string& kind) {
  const auto run = [](const DecodeStepArgs& a) {
    Chain chain = chain_of(*a.layout, a.set, {.for_baselines = true});
    const auto last = std::find_if(chain.calls.rbegin(), chain.calls.rend(),
                                   [](const KernelCall& call) { return std::holds_alternative<Dropped>(call); });
    if (last == chain.calls.rend()) throw Declined("the model has no such kernel");
    chain.calls.erase(std::prev(last.base()));
    KERNELMARK_CUDA(BaselineChain()(chain, a.set.options, baselines::Executor::host()));
  };
  decode_step_op().add(
      {.name = "without_" + kind, .run_on_host = run, .workspace = [](const Case&) { return 64 << 20; }});
}

[[maybe_unused]] const bool kAdded = [] {
  add_without<RopeCacheArgs>("rope_cache");
  add_without<AttentionArgs>("attention");
  add_without<BatchedGemmArgs>("batched_gemm");
  add_without<AddRmsNormArgs>("add_rmsnorm");
  add_without<SwigluArgs>("swiglu");
  add_without<MoeRouteArgs>("moe_route");
  add_without<MoeArgs>("moe");
  add_without<baselines::GateAddArgs>("gate_add");
  add_without<CausalConv1dArgs>("conv");
  add_without<GatedDeltaArgs>("delta");
  add_without<SampleArgs>("sample");
  return true;
}();

}  // namespace
