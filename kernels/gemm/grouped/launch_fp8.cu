#include "kernels/gemm/grouped/launch_sm90.cuh"

namespace kernelmark::detail {

cudaError_t launch_grouped_fp8(const GroupedProblem& problem, int sm_count, cudaStream_t stream) {
  return launch_grouped_sm90<E4m3>(problem, sm_count, stream);
}

}  // namespace kernelmark::detail
