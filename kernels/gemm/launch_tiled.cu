#include "kernels/common/launch.cuh"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/sm80_gemm_tiled.cuh"

namespace kernelmark::detail {

cudaError_t launch_gemm(const GemmProblem& args, const TiledConfig& config, const DeviceTraits&, cudaStream_t stream) {
  constexpr int kFew = TiledConfig::kFewWarps;
  constexpr int kMany = TiledConfig::kManyWarps;
  constexpr int kBand = 16;
  const std::int64_t rows = ceil_div(args.m, TiledConfig::kSide);
  const std::int64_t cols = ceil_div(args.n, TiledConfig::kSide);
  const TiledParams params{TileOrder(rows, cols, kBand), gemm_params(args)};
  const Grid grid{.blocks = rows * cols,
                  .threads = config.warps * kWarpSize,
                  .shared_bytes = TiledConfig::kStages * TiledConfig::kStageBytes,
                  .pdl = args.options.pdl};
  return dispatch_operands(args, [&]<class T>() {
    if constexpr (!kIsE4m3<T>) {
      if (config.warps == kFew) return launch(gemm_tiled<T, kFew, true>, grid, params, stream);
    }
    return launch(config.aligned ? gemm_tiled<T, kMany, true> : gemm_tiled<T, kMany, false>, grid, params, stream);
  });
}

}  // namespace kernelmark::detail
