// The launches of the kernels that every card has.
#include "kernels/common/launch.cuh"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/sm80_gemm_decode.cuh"
#include "kernels/gemm/sm80_gemm_stream.cuh"
#include "kernels/gemm/sm80_gemm_tiled.cuh"

namespace kernelmark::detail {

cudaError_t launch_gemm(const GemmProblem& args, const DecodeConfig& config, const DeviceTraits&, cudaStream_t stream) {
  return dispatch_operands(args, [&]<class T>() {
    return dispatch_index<kDecodeTiles.size()>(config.tile, [&]<int kIndex>() {
      constexpr DecodeTile kTile = kDecodeTiles[kIndex];
      const Grid grid{.blocks = ceil_div(args.n, kTile.rows()),
                      .threads = dim3(kWarpSize, config.warps),
                      .split = config.split,
                      .layers = static_cast<int>(ceil_div(args.m, kTile.tokens())),
                      .shared_bytes = config.shared_bytes(),
                      .pdl = args.options.pdl};
      const auto with = [&]<bool kSplit>() {
        if constexpr (kDecodeTiles[kIndex].serves(kIsE4m3<T>)) {
          const auto kernel =
              args.options.pdl ? gemm_decode<T, kIndex, kSplit, true> : gemm_decode<T, kIndex, kSplit, false>;
          return launch(kernel, grid, gemm_params(args), stream);
        } else {
          return cudaErrorInvalidConfiguration;
        }
      };
      return config.split > 1 ? with.template operator()<true>() : with.template operator()<false>();
    });
  });
}

cudaError_t launch_gemm(const GemmProblem& args, const StreamConfig& config, const DeviceTraits& device,
                        cudaStream_t stream) {
  const Grid grid{.blocks = StreamConfig::blocks(args, device),
                  .threads = dim3(kWarpSize, config.warps),
                  .shared_bytes = static_cast<int>(config.shared_bytes(args)),
                  .pdl = args.options.pdl};
  return dispatch_operands(args, [&]<class T>() {
    const auto kernel = args.scaling == Scaling::kBlock ? gemm_stream<T, kIsE4m3<T>> : gemm_stream<T, false>;
    return launch(kernel, grid, gemm_params(args), stream);
  });
}

cudaError_t launch_gemm(const GemmProblem& args, const TiledConfig& config, const DeviceTraits&, cudaStream_t stream) {
  constexpr int kFew = TiledConfig::kFewWarps;
  constexpr int kMany = TiledConfig::kManyWarps;
  const Grid grid{.blocks = ceil_div(args.m, TiledConfig::kSide) * ceil_div(args.n, TiledConfig::kSide),
                  .threads = config.warps * kWarpSize,
                  .shared_bytes = TiledConfig::kStages * TiledConfig::kStageBytes,
                  .pdl = args.options.pdl};
  return dispatch_operands(args, [&]<class T>() {
    if constexpr (!kIsE4m3<T>) {
      if (config.warps == kFew) return launch(gemm_tiled<T, kFew, true>, grid, gemm_params(args), stream);
    }
    return launch(config.aligned ? gemm_tiled<T, kMany, true> : gemm_tiled<T, kMany, false>, grid, gemm_params(args),
                  stream);
  });
}

}  // namespace kernelmark::detail
