#include "kernels/common/launch.cuh"
#include "kernels/w4a16/dispatch.cuh"
#include "kernels/w4a16/sm80_gemm_w4a16.cuh"

namespace kernelmark::detail {

cudaError_t launch_w4_mma(const GemmW4a16Args& a, const W4Config& config, cudaStream_t stream) {
  const W4Params w4 = w4_params(a, config);
  const W4MmaParams p{w4, Divisor(config.m_tiles(a)), Divisor(config.split),
                      static_cast<int>(ceil_div(w4.layout.k_blocks, config.split))};
  const Grid grid{.blocks = config.m_tiles(a) * config.n_tiles(a),
                  .threads = dim3(kWarpSize, config.warps_n, config.warps_k),
                  .split = config.split,
                  .shared_bytes = config.shared_bytes(a),
                  .pdl = a.options.pdl,
                  .spreads = true};
  return dispatch_w4<kW4MmaTiles>(a.shape, config.tile, [&]<class Kind, int kTokens, int kRowTiles>() {
    return launch(gemm_w4a16_mma<Kind, kTokens, kRowTiles>, grid, p, stream);
  });
}

}  // namespace kernelmark::detail
