#include "kernels/attention/launch_sm80_decode.cuh"

namespace kernelmark::detail {

cudaError_t launch_sm80_decode_16_bit(const AttentionArgs& args, const SplitDecode& config, const DecodeParams& params,
                                      cudaStream_t stream) {
  return launch_sm80_decode<false>(args, config, params, stream);
}

}  // namespace kernelmark::detail
