#include "bench/step/launch.h"

#include <algorithm>

#include "baselines/delta_net/thrust.h"
#include "baselines/logits/logits.h"
#include "baselines/moe/thrust.h"
#include "baselines/quantize/thrust.h"
#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/thrust.h"
#include "baselines/swiglu/thrust.h"
#include "bench/harness/framework.h"

namespace kernelmark::bench {
namespace {

using baselines::Executor;

template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class Args>
concept Glue = requires(const Args& args) {
  baselines::run_glue(args, Executor{});
};

template <class Args>
concept Product = requires(const Args& args) {
  baselines::as_product(args);
};

/// `function` as one case of an Overloaded.
template <class Args, class Where>
auto on(Where where, cudaError_t (*function)(const Args&, Where)) {
  return [=](const Args& args) { return function(args, where); };
}

template <class Bytes>
std::int64_t workspace_of(const Chain& chain, const Bytes& bytes) {
  std::int64_t most = 0;
  for (const KernelCall& call : chain.calls) {
    most = std::max(most, std::visit([&](const auto& args) { return static_cast<std::int64_t>(bytes(args)); }, call));
  }
  return chain.activation_bytes + most;
}

template <class Run>
cudaError_t run_each(const Chain& chain, LaunchOptions options, Executor executor, const Run& run) {
  options.workspace = static_cast<std::byte*>(options.workspace) + chain.activation_bytes;
  options.workspace_bytes -= chain.activation_bytes;
  const auto run_one = [&]<class Args>(Args args) {
    if constexpr (Glue<Args>) {
      baselines::run_glue(args, executor);
      return cudaSuccess;
    } else {
      args.options = options;
      return run(args);
    }
  };
  for (const KernelCall& call : chain.calls) {
    if (const cudaError_t status = std::visit(run_one, call); status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

}  // namespace

std::int64_t library_workspace(const Chain& chain) {
  return workspace_of(chain, Overloaded{[](const AttentionArgs& a) { return attention_workspace_bytes(a); },
                                        [](const MoeArgs& a) { return moe_workspace_bytes(a); },
                                        [](const auto& /*other*/) { return 0; }});
}

std::int64_t baseline_workspace(const Chain& chain) {
  using namespace baselines;
  return workspace_of(
      chain, Overloaded{[](const RmsNormArgs& a) { return thrust_rmsnorm_workspace(a.rows, a.cols); },
                        [](const AddRmsNormArgs& a) { return thrust_rmsnorm_workspace(a.rows, a.cols); },
                        [](const AddRmsNormQuantizeArgs& a) { return thrust_norm_quantize_workspace(a.rows, a.cols); },
                        [](const QuantizeArgs& a) { return thrust_quantize_workspace(a.rows, a.cols); },
                        [](const FusedGemmArgs& a) { return UnfusedGemm::workspace_bytes(a); },
                        [](const QkvRopeCacheArgs& a) { return UnfusedGemm::workspace_bytes(a); },
                        [](const RopeCacheArgs& a) { return thrust_rope_cache_workspace(a); },
                        [](const AttentionArgs& a) { return UnfusedAttention(a.dtype).workspace_bytes(a); },
                        [](const MoeRouteArgs& a) { return thrust_moe_route_workspace(a); },
                        [](const MoeArgs& a) { return PerExpertGemms::workspace_bytes(a); },
                        [](const GatedNormArgs& a) { return thrust_gated_norm_workspace(a.tokens, a.heads, a.dim); },
                        [](const SampleArgs& a) { return cub_sample_workspace(a.rows, a.cols); },
                        [](const auto& /*other*/) { return kCublasLtWorkspace; }});
}

cudaError_t launch_on_library(const Chain& chain, const LaunchOptions& options, cudaStream_t s) {
  return run_each(
      chain, options, Executor::gpu(s),
      Overloaded{on(s, rmsnorm), on(s, add_rmsnorm), on(s, add_rmsnorm_quantize), on(s, quantize), on(s, gemm),
                 on(s, gemm_fp8), on(s, gemm_w4a16), on(s, fused_gemm), on(s, batched_gemm), on(s, swiglu),
                 on(s, rope_cache), on(s, qkv_rope_cache), on(s, attention), on(s, moe_route), on(s, moe),
                 on(s, causal_conv1d_decode), on(s, gated_delta_decode), on(s, gated_norm), on(s, sample)});
}

cudaError_t BaselineChain::operator()(const Chain& chain, const LaunchOptions& options, Executor e) {
  const auto multiply = [&]<Product Args>(const Args& args) {
    baselines::Product product = baselines::as_product(args);
    product.alignment = 16;
    return gemms_(product, e);
  };
  const auto draw = [&](const SampleArgs& a) {
    if (e.on_gpu) return baselines::cub_sample(a, e.stream);
    baselines::sample_on_host(a);
    return cudaSuccess;
  };
  const auto attend = [&](const AttentionArgs& a) {
    return attention_.try_emplace(a.dtype, a.dtype).first->second(a, e);
  };
  using namespace baselines;
  const cudaError_t status = run_each(
      chain, options, e,
      Overloaded{
          [&](const RmsNormArgs& a) { return e.on_gpu ? cub_rmsnorm(a, e.stream) : thrust_rmsnorm(a, e); },
          [&](const AddRmsNormArgs& a) { return e.on_gpu ? cub_add_rmsnorm(a, e.stream) : thrust_add_rmsnorm(a, e); },
          [&](const FusedGemmArgs& a) { return fused_gemms_(a, e); },
          [&](const QkvRopeCacheArgs& a) { return fused_gemms_(a, e); },
          [&](const MoeArgs& a) { return experts_(a, e); },
          [](const GemmW4a16Args& /*never in such a chain*/) { return cudaErrorInvalidValue; }, multiply, attend, draw,
          on(e, thrust_norm_quantize), on(e, thrust_quantize), on(e, thrust_swiglu), on(e, thrust_rope_cache),
          on(e, thrust_moe_route), on(e, thrust_causal_conv1d), on(e, thrust_gated_delta), on(e, thrust_gated_norm)});
  if (status == cudaErrorNotSupported) throw Declined("cuBLASLt has no algorithm for one of its GEMMs on this card");
  return status;
}

}  // namespace kernelmark::bench
