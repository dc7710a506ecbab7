#include "kernels/common/launch.cuh"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/sm80_gemm_decode.cuh"

namespace kernelmark::detail {

cudaError_t launch_gemm(const GemmProblem& args, const DecodeConfig& config, const DeviceTraits&, cudaStream_t stream) {
  return dispatch_operands(args, [&]<class T>() {
    const GemmParams params = gemm_params(args);
    const bool plain = !params.pdl && ScaleAndBias<T>::is_identity(params);
    return dispatch_index<kDecodeTiles.size()>(config.tile, [&]<int kIndex>() {
      constexpr DecodeTile kTile = kDecodeTiles[kIndex];
      // Several tokens are far slower in the small L1 that an earlier kernel may leave. One loses more by a drain.
      const Grid grid{.blocks = ceil_div(args.n, kTile.rows()),
                      .threads = dim3(kWarpSize, config.warps),
                      .split = config.split,
                      .layers = static_cast<int>(ceil_div(args.m, kTile.tokens())),
                      .shared_bytes = config.shared_bytes(),
                      .pdl = args.options.pdl,
                      .carveout = plain || kTile.tokens() == 1 ? std::nullopt : std::optional(kSmallCarveout)};
      const auto with = [&]<bool kSplit>() {
        if constexpr (kDecodeTiles[kIndex].serves(kIsE4m3<T>)) {
          const auto kernel = plain ? gemm_decode<T, kIndex, kSplit, true> : gemm_decode<T, kIndex, kSplit, false>;
          return launch(kernel, grid, params, stream);
        } else {
          return cudaErrorInvalidConfiguration;
        }
      };
      return config.split > 1 ? with.template operator()<true>() : with.template operator()<false>();
    });
  });
}

}  // namespace kernelmark::detail
