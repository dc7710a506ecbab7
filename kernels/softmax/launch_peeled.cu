#include "kernels/common/row_launch.cuh"
#include "kernels/softmax/sm80_softmax_peeled.cuh"

namespace kernelmark::detail {

cudaError_t launch_peeled(const SoftmaxParams& p, DType dtype, int layout, cudaStream_t stream) {
  return dispatch_dtype(dtype, [&]<class T>() {
    return dispatch_row_layout<kPeeledLayouts>(layout, p.rows, p.pdl,
                                               [&]<class Team, int kVectors, bool>(const Grid& grid) {
                                                 return launch(softmax_peeled<T, Team, kVectors>, grid, p, stream);
                                               });
  });
}

}  // namespace kernelmark::detail
