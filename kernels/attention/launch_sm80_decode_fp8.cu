#include "kernels/attention/launch_sm80_decode.cuh"

namespace kernelmark::detail {

cudaError_t launch_sm80_decode_fp8(const AttentionArgs& args, const SplitDecode& config, const DecodeParams& params,
                                   cudaStream_t stream) {
  return launch_sm80_decode<true>(args, config, params, stream);
}

}  // namespace kernelmark::detail
