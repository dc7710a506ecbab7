#include "kernels/common/row_launch.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_peeled.cuh"

namespace kernelmark::detail {

cudaError_t launch_peeled(const RmsNormParams& p, DType dtype, int layout, cudaStream_t stream) {
  return dispatch_dtype(dtype, [&]<class T>() {
    return dispatch_row_layout<kPeeledLayouts>(
        layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool>(const Grid& grid) {
          const auto kernel = p.residual != nullptr ? rmsnorm_peeled<T, Team, kVectors, true>
                                                    : rmsnorm_peeled<T, Team, kVectors, false>;
          return launch(kernel, grid, p, stream);
        });
  });
}

}  // namespace kernelmark::detail
