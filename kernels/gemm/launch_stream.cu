#include "kernels/common/launch.cuh"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/sm80_gemm_stream.cuh"

namespace kernelmark::detail {

cudaError_t launch_gemm(const GemmProblem& args, const StreamConfig& config, const DeviceTraits& device,
                        cudaStream_t stream) {
  const Grid grid{.blocks = StreamConfig::blocks(args, device),
                  .threads = dim3(kWarpSize, config.warps),
                  .shared_bytes = static_cast<int>(config.shared_bytes(args)),
                  .pdl = args.options.pdl};
  return dispatch_scaling(args, [&]<class T, bool kBlockScales>() {
    return launch(gemm_stream<T, kBlockScales>, grid, gemm_params(args), stream);
  });
}

}  // namespace kernelmark::detail
