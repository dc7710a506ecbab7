// The implementations of bench_moe. bench/moe/checks.cu has the checks.
#include <memory>

#include "baselines/moe/per_expert.h"
#include "baselines/moe/thrust.h"
#include "bench/bench_moe.h"
#include "bench/family.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/moe/checks.h"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

using baselines::PerExpertGemms;

/// Null for an operand that the case lacks.
void* pointer_if_any(const OperandSet& set, const std::string& name) {
  return std::ranges::count(set.problem->operands, name, &Operand::name) > 0 ? set[name] : nullptr;
}

ExpertMatrices matrices(const OperandSet& set, const std::string& name) {
  return {set[name], set.stride(name), static_cast<const float*>(pointer_if_any(set, name + "_scale")),
          pointer_if_any(set, name + "_bias")};
}

MoeArgs moe_args(const Case& c, const OperandSet& set) {
  MoeArgs a = moe_sizes(c);
  a.x = set["x"];
  a.x_stride = set.stride("x");
  a.ids = static_cast<const std::int32_t*>(set["ids"]);
  a.weights = static_cast<const float*>(set["weights"]);
  a.gate_up = matrices(set, "gate_up");
  a.down = matrices(set, "down");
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
  a.x_scale = static_cast<const float*>(pointer_if_any(set, "x_scale"));
  a.w = matrices(set, "w");
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  return a;
}

MoeRouteArgs route_args(const Case& c, const OperandSet& set) {
  MoeRouteArgs a = moe_route_sizes(c);
  a.logits = set["logits"];
  a.logits_stride = set.stride("logits");
  a.bias = static_cast<const float*>(pointer_if_any(set, "bias"));
  a.ids = static_cast<std::int32_t*>(set["ids"]);
  a.weights = static_cast<float*>(set["weights"]);
  a.options = set.options;
  return a;
}

Refusal lacks_block_scales(const Case& c) {
  if (c.find("weights") == nullptr) return {};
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

/// Ours, and a GEMM for each expert by cuBLASLt and by loops.
template <class Args>
std::vector<Implementation<Args>> beside_per_expert(Implementation<Args> ours, Args (*sizes)(const Case&),
                                                    const OpSpec& spec) {
  const auto workspace = [sizes](const Case& c) { return PerExpertGemms::workspace_bytes(sizes(c)); };
  const auto prepare = [](const Args& /*sample*/) -> Launch<Args> {
    return [gemms = std::make_shared<PerExpertGemms>()](const Args& args, cudaStream_t stream) {
      return (*gemms)(args, Executor::gpu(stream));
    };
  };
  // The check's passes fill every expert's weights, in use or not.
  const auto too_large = [problem = spec.problem](const Case& c) {
    return problem(c).memory_bytes() > 1 << 27 ? Refusal("too large for a plain loop")
                                               : too_slow_for_a_loop(problem)(c);
  };
  return {std::move(ours),
          {.name = "cublaslt",
           .workspace = workspace,
           .decline_on_gpu = lacks_block_scales,
           .prepare = prepare,
           .prepares_from_values = true},
          {.name = "loop",
           .run_on_host = [](const Args& args) { KERNELMARK_CUDA(PerExpertGemms()(args, Executor::host())); },
           .workspace = workspace,
           .decline = too_large}};
}

/// Only the floor needs them: the kernels convert in software where they must.
Refusal lacks_fp8_tensor_cores(const Case& c) { return c.find("weights") != nullptr ? card_lacks_fp8(c) : Refusal(); }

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
