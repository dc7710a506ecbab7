#include <algorithm>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/gemm/grouped/sm80_gemm_grouped.cuh"

namespace kernelmark::detail {

cudaError_t launch_grouped_sm80(const GroupedProblem& g, int sm_count, cudaStream_t stream) {
  using Params = PortableGroupedParams;
  const Params p{.scheduler = {g, Params::kN, /*table_offset=*/0},
                 .gemm = gemm_params(g.gemm),
                 .x_rows = g.x_rows,
                 .scatter = {g.y_rows, g.y_weights},
                 .gated = {GatedActivation::of(g.gating ? g.gating->activation : Activation::kSwiglu), nullptr, 0}};
  const std::int64_t most_tiles = p.scheduler.most_tiles(Params::kM);
  if (most_tiles > INT32_MAX) return cudaErrorInvalidValue;
  const Grid grid{.blocks = std::min<std::int64_t>(most_tiles, Params::kBlocksPerSm * sm_count),
                  .threads = Params::kWarps * kWarpSize,
                  .shared_bytes = g.groups.table_bytes(),
                  .pdl = g.gemm.options.pdl};
  const auto launch_for = [&]<class T>() {
    return launch(g.gating ? gemm_grouped_portable<T, true> : gemm_grouped_portable<T, false>, grid, p, stream);
  };
  return g.gemm.fp8 ? launch_for.operator()<E4m3>() : dispatch_16_bits(g.gemm.dtype, launch_for);
}

}  // namespace kernelmark::detail
