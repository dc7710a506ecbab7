// The implementations of decode_step. bench/step/check.cu has the check.
#include <algorithm>
#include <iterator>

#include "baselines/logits/logits.h"
#include "bench/bench_step.h"
#include "bench/family.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/product.h"
#include "bench/step/check.h"
#include "bench/step/launch.h"
#include "bench/w4a16/own_operands.h"

namespace kernelmark::bench {
namespace {

using RunChain = std::function<cudaError_t(const Chain&, const LaunchOptions&, cudaStream_t)>;

/// Enough for the chain with PDL and for that without. Only the sizes in their calls count.
std::int64_t step_workspace(const Case& c, ChainStyle style, std::int64_t (*bytes_of)(const Chain&)) {
  alignas(256) static std::byte anywhere;
  const StepLayout layout = step_layout(c);
  const Problem problem{layout.operands.all()};
  const auto with = [&](bool pdl) {
    const std::vector<void*> pointers(problem.operands.size(), &anywhere);
    return bytes_of(chain_of(layout, {&problem, pointers, {.pdl = pdl, .workspace = &anywhere}}, style));
  };
  return std::max(with(false), with(true));
}

/// Each operand set's chain is built once, so that a timer which counts the host's time sees only the launches.
Launch<DecodeStepArgs> launching(ChainStyle style, const RunChain& run) {
  auto chains = std::make_shared<std::map<std::vector<void*>, Chain>>();
  return [=](const DecodeStepArgs& a, cudaStream_t stream) {
    Chain& chain = (*chains)[a.set.pointers];
    if (chain.calls.empty()) chain = chain_of(*a.layout, a.set, style);
    return run(chain, a.set.options, stream);
  };
}

auto in_place_of_4_bits(std::vector<Operand> (*convert)(const W4Tensors&)) {
  return [convert](const Case& c) {
    std::vector<Operand> all;
    const StepLayout layout = step_layout(c);
    if (layout.refusal) return all;
    for (const W4Tensors& tensors : layout.operands.in_4_bits())
      std::ranges::move(convert(tensors), std::back_inserter(all));
    return all;
  };
}

Implementation<DecodeStepArgs> on_library(const char* name, ChainStyle style) {
  return {.name = name,
          .workspace = [=](const Case& c) { return step_workspace(c, style, library_workspace); },
          .prepare = [=](const DecodeStepArgs& /*sample*/) { return launching(style, launch_on_library); },
          .own_operands = in_place_of_4_bits(repacked),
          .origin = Origin::kOurs};
}

Implementation<DecodeStepArgs> on_baselines(const char* name, ChainStyle style) {
  return {.name = name,
          .workspace = [=](const Case& c) { return step_workspace(c, style, baseline_workspace); },
          .own_operands = in_place_of_4_bits(dequantized)};
}

Refusal beyond_the_baselines(const Case& c) {
  const StepMatrix lm_head = step_layout(c).lm_head;
  if (lm_head.format == WeightFormat::kFp8 && lm_head.scaling == Scaling::kBlock && c.size("batch") % 4 != 0)
    return "with lm_head in FP8 blocks, it takes a batch that is a multiple of 4";
  return c.size("batch") * lm_head.n > baselines::kMostSortedLogits ? Refusal("too many logits to sort") : Refusal();
}

Implementation<DecodeStepArgs> cublaslt() {
  constexpr ChainStyle kStyle{.for_baselines = true};
  Implementation<DecodeStepArgs> out = on_baselines("cublaslt", kStyle);
  out.decline = beyond_the_baselines;
  out.prepare = [=](const DecodeStepArgs& /*sample*/) {
    return launching(kStyle, [run = std::make_shared<BaselineChain>()](const Chain& chain, const LaunchOptions& options,
                                                                       cudaStream_t stream) {
      return (*run)(chain, options, Executor::gpu(stream));
    });
  };
  out.prepares_from_values = true;
  return out;
}

Implementation<DecodeStepArgs> loop(const char* name, bool fused) {
  const ChainStyle style{.fused = fused, .for_baselines = true};
  Implementation<DecodeStepArgs> out = on_baselines(name, style);
  out.run_on_host = [=](const DecodeStepArgs& a) {
    KERNELMARK_CUDA(BaselineChain()(chain_of(*a.layout, a.set, style), a.set.options, Executor::host()));
  };
  out.decline = [](const Case& c) {
    const Problem problem = decode_step_spec().problem(c);
    return problem.memory_bytes() > 1 << 25 || problem.flops > 1e9 ? "too large for a plain loop"
                                                                   : beyond_the_baselines(c);
  };
  return out;
}

}  // namespace

Op<DecodeStepArgs>& decode_step_op() {
  const auto make_args = [](const Case& c, const OperandSet& set) {
    return DecodeStepArgs{std::make_shared<const StepLayout>(step_layout(c)), set};
  };
  const auto lacks_fp8 = [](const Case& c) {
    return c.find("weights") != nullptr && c.word("weights") == "fp8" ? card_lacks_fp8(c) : Refusal();
  };
  static Op<DecodeStepArgs> op(
      decode_step_spec(), {.make_args = make_args,
                           .expect = expect_decode_step,
                           .references = {"cublaslt", "loop"},
                           .implementations = {on_library("kernelmark", {.fused = true}), on_library("unfused", {}),
                                               cublaslt(), loop("loop", false), loop("loop_fused", true)},
                           .decline_on_gpu = lacks_fp8});
  return op;
}

Ops step_ops() { return {decode_step_op().any()}; }

}  // namespace kernelmark::bench
