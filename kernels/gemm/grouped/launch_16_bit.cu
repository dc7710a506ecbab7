#include "kernels/common/dispatch.cuh"
#include "kernels/gemm/grouped/launch_sm90.cuh"

namespace kernelmark::detail {

cudaError_t launch_grouped_16_bit(const GroupedProblem& problem, int sm_count, cudaStream_t stream) {
  return dispatch_16_bits(problem.gemm.dtype,
                          [&]<class T>() { return launch_grouped_sm90<T>(problem, sm_count, stream); });
}

}  // namespace kernelmark::detail
