#include "kernels/gemm/launch_persistent.cuh"

namespace kernelmark::detail {

cudaError_t launch_persistent_fp16(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                   cudaStream_t stream) {
  return launch_persistent<__half>(args, config, sm_count, stream);
}

}  // namespace kernelmark::detail
