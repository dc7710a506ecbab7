// The implementations of bench_moe. bench/moe/checks.cu has the checks.
#include <algorithm>
#include <iterator>
#include <memory>

#include "baselines/moe/per_expert.h"
#include "baselines/moe/thrust.h"
#include "bench/bench_moe.h"
#include "bench/family.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/moe/checks.h"
#include "bench/product.h"
#include "bench/w4a16/axes.h"
#include "bench/w4a16/own_operands.h"

namespace kernelmark::bench {
namespace {

using baselines::PerExpertGemms;

ExpertMatrices matrices(const Case& c, const OperandSet& set, const std::string& name) {
  const void* scale = weight_format(c) == WeightFormat::kFp8 ? set[name + "_scale"] : nullptr;
  return {set[name], set.stride(name), static_cast<const float*>(scale), set.find(name + "_bias"), group_of(c)};
}

MoeArgs moe_args(const Case& c, const OperandSet& set) {
  MoeArgs a = moe_sizes(c);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.ids = static_cast<const std::int32_t*>(set["ids"]);
  a.weights = static_cast<const float*>(set["weights"]);
  a.gate_up = matrices(c, set, "gate_up");
  a.down = matrices(c, set, "down");
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

GroupedGemmArgs grouped_gemm_args(const Case& c, const OperandSet& set) {
  GroupedGemmArgs a = grouped_gemm_sizes(c);
  a.counts = static_cast<const std::int32_t*>(set["counts"]);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.x_scale = static_cast<const float*>(set.find("x_scale"));
  a.w = matrices(c, set, "w");
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

MoeRouteArgs route_args(const Case& c, const OperandSet& set) {
  MoeRouteArgs a = moe_route_sizes(c);
  a.logits = set["logits"];
  a.logits_stride = set.stride("logits");
  a.bias = static_cast<const float*>(set.find("bias"));
  a.ids = static_cast<std::int32_t*>(set["ids"]);
  a.weights = static_cast<float*>(set["weights"]);
  a.options = set.options;
  return a;
}

Refusal lacks_block_scales(const Case& c) {
  if (weight_format(c) != WeightFormat::kFp8) return {};
  constexpr std::int64_t kSide = kScaleBlock;
  return unsupported_by_cublaslt(baselines::as_product(GemmFp8Args{.dtype = c.dtype,
                                                                   .scaling = Scaling::kBlock,
                                                                   .m = 4,
                                                                   .n = kSide,
                                                                   .k = kSide,
                                                                   .x_stride = kSide,
                                                                   .w_stride = kSide,
                                                                   .y_stride = kSide}));
}

/// For 4-bit weights, what `convert` makes of each of the case's.
auto in_place_of_4_bits(std::vector<Operand> (*convert)(const W4Tensors&)) {
  return [convert](const Case& c) -> std::vector<Operand> {
    if (!is_4_bits(weight_format(c))) return {};
    if (c.find("hidden") == nullptr) return convert(expert_tensors(c, "w", c.size("n"), c.size("k")));
    std::vector<Operand> both = convert(expert_tensors(c, "gate_up", 2 * c.size("inter"), c.size("hidden")));
    std::ranges::move(convert(expert_tensors(c, "down", c.size("hidden"), c.size("inter"))), std::back_inserter(both));
    return both;
  };
}

template <class Args>
Args without_4_bits(Args args) {
  if (is_4_bits(args.format)) args.format = WeightFormat::kPlain;
  return args;
}

/// Ours, and a GEMM for each expert by cuBLASLt and by loops, which take 4-bit weights in 16 bits.
template <class Args>
std::vector<Implementation<Args>> beside_per_expert(Implementation<Args> ours, Args (*sizes)(const Case&),
                                                    const OpSpec& spec) {
  const auto workspace = [sizes](const Case& c) { return PerExpertGemms::workspace_bytes(sizes(c)); };
  const auto prepare = [](const Args& /*sample*/) -> Launch<Args> {
    return [gemms = std::make_shared<PerExpertGemms>()](const Args& args, cudaStream_t stream) {
      return (*gemms)(without_4_bits(args), Executor::gpu(stream));
    };
  };
  // The check's passes fill every expert's weights, in use or not.
  const auto too_large = [problem = spec.problem](const Case& c) {
    return problem(c).memory_bytes() > 1 << 27 ? Refusal("too large for a plain loop")
                                               : too_slow_for_a_loop(problem)(c);
  };
  ours.own_operands = in_place_of_4_bits(repacked);
  ours.features = {kEveryFeature};
  return {std::move(ours),
          {.name = "cublaslt",
           .workspace = workspace,
           .decline_on_gpu = lacks_block_scales,
           .prepare = prepare,
           .own_operands = in_place_of_4_bits(dequantized),
           .prepares_from_values = true,
           .features = {kEveryFeature}},
          {.name = "loop",
           .run_on_host =
               [](const Args& args) { KERNELMARK_CUDA(PerExpertGemms()(without_4_bits(args), Executor::host())); },
           .workspace = workspace,
           .decline = too_large,
           .own_operands = in_place_of_4_bits(dequantized),
           .features = {kEveryFeature}}};
}

/// Only the floor needs them: the kernels convert in software where they must.
Refusal lacks_fp8_tensor_cores(const Case& c) {
  return weight_format(c) == WeightFormat::kFp8 ? card_lacks_fp8(c) : Refusal();
}

}  // namespace

Op<MoeArgs>& moe_op() {
  const auto workspace = [](const Case& c) { return static_cast<std::int64_t>(moe_workspace_bytes(moe_sizes(c))); };
  static Op<MoeArgs> op(moe_spec(),
                        {.make_args = moe_args,
                         .expect = expect_moe,
                         .references = {"cublaslt", "loop"},
                         .implementations = beside_per_expert<MoeArgs>(
                             {.name = "kernelmark", .launch = moe, .workspace = workspace}, moe_sizes, moe_spec()),
                         .decline_on_gpu = lacks_fp8_tensor_cores});
  return op;
}

Op<GroupedGemmArgs>& grouped_gemm_op() {
  static Op<GroupedGemmArgs> op(grouped_gemm_spec(), {.make_args = grouped_gemm_args,
                                                      .expect = expect_grouped_gemm,
                                                      .references = {"cublaslt", "loop"},
                                                      .implementations = beside_per_expert<GroupedGemmArgs>(
                                                          {.name = "kernelmark", .launch = grouped_gemm},
                                                          grouped_gemm_sizes, grouped_gemm_spec()),
                                                      .decline_on_gpu = lacks_fp8_tensor_cores});
  return op;
}

Op<MoeRouteArgs>& moe_route_op() {
  const auto workspace = [](const Case& c) { return baselines::thrust_moe_route_workspace(moe_route_sizes(c)); };
  static Op<MoeRouteArgs> op(moe_route_spec(),
                             {.make_args = route_args,
                              .expect = expect_moe_route,
                              .references = {"thrust"},
                              .implementations = {{.name = "kernelmark", .launch = moe_route},
                                                  thrust_implementation(baselines::thrust_moe_route, workspace)}});
  return op;
}

Ops moe_ops() { return {moe_op().any(), grouped_gemm_op().any(), moe_route_op().any()}; }

}  // namespace kernelmark::bench
