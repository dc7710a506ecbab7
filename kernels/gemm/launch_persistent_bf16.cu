#include "kernels/gemm/launch_persistent.cuh"

namespace kernelmark::detail {

cudaError_t launch_persistent_bf16(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                   cudaStream_t stream) {
  return launch_persistent<__nv_bfloat16>(args, config, sm_count, stream);
}

}  // namespace kernelmark::detail
