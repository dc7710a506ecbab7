// The host side of both directions: check the arguments, choose a kernel, launch it.
#include "kernelmark/softmax.h"

#include <cstdint>

#include "kernels/common/operands.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/softmax/choose_launch.h"
#include "kernels/softmax/sm80_softmax_narrow.cuh"
#include "kernels/softmax/sm80_softmax_wide.cuh"

namespace kernelmark {
namespace detail {
namespace {

template <template <class, int> class Direction, class Access>
cudaError_t launch_wide(SoftmaxParams p, const DeviceTraits& device, cudaStream_t stream) {
  constexpr int kInputs = Direction<Access, 1>::kInputs;
  constexpr int kAtATime = Access::kSize == 1 ? 8 : 4 / kInputs;
  const WideLaunch chosen =
      choose_wide_launch(p.rows, p.width, kInputs * sizeof(typename Access::Bits), kAtATime, device);
  p.slice = chosen.slice;
  p.staged = chosen.staged_bytes > 0;
  p.prefetches_slice = device.hopper && p.staged;
  const Grid grid{.blocks = p.rows,
                  .threads = chosen.threads,
                  .split = chosen.cluster,
                  .shared_bytes = chosen.staged_bytes,
                  .pdl = p.pdl};
  return launch(softmax_wide<Direction<Access, kAtATime>>, grid, p, stream);
}

/// `p` still counts elements.
template <template <class, int> class Direction, const auto& kLayouts>
cudaError_t run(SoftmaxParams p, DType dtype, const RowOperands& operands, const LaunchOptions& options,
                cudaStream_t stream) {
  if (p.rows < 0 || p.width < 0 || p.width > INT32_MAX) return cudaErrorInvalidValue;
  if (p.rows == 0 || p.width == 0) return cudaSuccess;
  if (!operands.valid()) return cudaErrorInvalidValue;
  operands.count_in_accesses({&p.width, &p.input_strides[0], &p.input_strides[1], &p.output_stride});

  return dispatch_dtype(dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(options, device); status != cudaSuccess) return status;
    p.pdl = options.pdl && device.hopper;
    if (!operands.in_vectors()) return launch_wide<Direction, ScalarAccess<T>>(p, device, stream);
    const auto layout = choose_row_layout(p.rows, p.width, device, kLayouts);
    if (!layout) return launch_wide<Direction, VectorAccess<T>>(p, device, stream);

    p.prefetch = choose_prefetch(p.rows, p.width * kVectorBytes, device);
    return dispatch_row_layout<kLayouts>(
        *layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool kManyWaves>(const Grid& grid) {
          using Piece = Direction<VectorAccess<T>, kVectors>;
          // With two inputs, enough is in flight without a prefetch.
          return launch(softmax_narrow < Piece, Team, kManyWaves && Piece::kInputs == 1 >, grid, p, stream);
        });
  });
}

}  // namespace
}  // namespace detail

cudaError_t softmax(const SoftmaxArgs& a, cudaStream_t stream) {
  const detail::SoftmaxParams params{a.rows, a.cols, {a.x}, {a.x_stride}, a.y, a.y_stride};
  const detail::RowOperands operands(a.dtype, a.cols, {{a.x, a.x_stride}, {a.y, a.y_stride}});
  return detail::run<detail::SoftmaxForward, detail::kSoftmaxLayouts>(params, a.dtype, operands, a.options, stream);
}

cudaError_t softmax_bwd(const SoftmaxBwdArgs& a, cudaStream_t stream) {
  const detail::SoftmaxParams params{a.rows, a.cols, {a.y, a.dy}, {a.y_stride, a.dy_stride}, a.dx, a.dx_stride};
  const detail::RowOperands operands(a.dtype, a.cols, {{a.y, a.y_stride}, {a.dy, a.dy_stride}, {a.dx, a.dx_stride}});
  return detail::run<detail::SoftmaxBackward, detail::kSoftmaxBwdLayouts>(params, a.dtype, operands, a.options, stream);
}

}  // namespace kernelmark
