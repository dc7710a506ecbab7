#include "kernels/gemm/launch_persistent.cuh"

namespace kernelmark::detail {

cudaError_t launch_persistent_fp8(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                  cudaStream_t stream) {
  return launch_persistent<E4m3>(args, config, sm_count, stream);
}

}  // namespace kernelmark::detail
