// The host side of both ops: check the arguments, choose a kernel, launch it.
#include "kernelmark/rmsnorm.h"

#include <cstdint>

#include "kernels/common/operands.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_one_pass.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_two_pass.cuh"

namespace kernelmark {
namespace detail {
namespace {

template <class Access, bool kAdd>
cudaError_t launch_two_pass(const RmsNormParams& p, cudaStream_t stream) {
  const auto with_threads = [&]<int kThreads>() {
    const Grid grid{.blocks = p.rows, .threads = kThreads, .pdl = p.pdl};
    return launch(rmsnorm_two_pass<Access, RowTeam<kThreads, 1, 1>, kAdd>, grid, p, stream);
  };
  constexpr std::int64_t kNarrowRow = 2048;
  return p.width <= kNarrowRow ? with_threads.template operator()<128>() : with_threads.template operator()<1024>();
}

template <bool kAdd>
cudaError_t normalise(RmsNormParams p, DType dtype, const LaunchOptions& options, cudaStream_t stream) {
  if (p.rows < 0 || p.width < 0 || !(p.eps >= 0.0F)) return cudaErrorInvalidValue;
  if (p.rows == 0 || p.width == 0) return cudaSuccess;
  const RowOperands::Rows x{p.x, p.x_stride};
  const RowOperands operands(
      dtype, p.width,
      {x, {p.y, p.y_stride}, {p.weight, p.width}, kAdd ? RowOperands::Rows{p.residual, p.residual_stride} : x});
  if (!operands.valid() || p.residual == p.x) return cudaErrorInvalidValue;
  p.inverse_cols = 1.0F / static_cast<float>(p.width);
  operands.count_in_accesses({&p.width, &p.x_stride, &p.residual_stride, &p.y_stride});

  return dispatch_dtype(dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(options, device); status != cudaSuccess) return status;
    p.pdl = options.pdl && device.hopper;
    p.constant_weights = options.constant_weights && p.pdl;
    if (!operands.in_vectors()) return launch_two_pass<ScalarAccess<T>, kAdd>(p, stream);
    const auto layout = choose_row_layout(p.rows, p.width, device);
    if (!layout) return launch_two_pass<VectorAccess<T>, kAdd>(p, stream);

    p.prefetch = choose_prefetch(p.rows, p.width * kVectorBytes * (kAdd ? 2 : 1), device);
    return dispatch_row_layout<kRowLayouts>(
        *layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool kManyWaves>(const Grid& grid) {
          return launch(rmsnorm_one_pass<T, Team, kVectors, kAdd, kManyWaves>, grid, p, stream);
        });
  });
}

}  // namespace
}  // namespace detail

cudaError_t rmsnorm(const RmsNormArgs& args, cudaStream_t stream) {
  const detail::RmsNormParams params{.x = args.x,
                                     .weight = args.weight,
                                     .y = args.y,
                                     .x_stride = args.x_stride,
                                     .y_stride = args.y_stride,
                                     .rows = args.rows,
                                     .width = args.cols,
                                     .eps = args.eps};
  return detail::normalise<false>(params, args.dtype, args.options, stream);
}

cudaError_t add_rmsnorm(const AddRmsNormArgs& args, cudaStream_t stream) {
  const detail::RmsNormParams params{.x = args.x,
                                     .residual = args.residual,
                                     .weight = args.weight,
                                     .y = args.x,
                                     .x_stride = args.x_stride,
                                     .residual_stride = args.residual_stride,
                                     .y_stride = args.x_stride,
                                     .rows = args.rows,
                                     .width = args.cols,
                                     .eps = args.eps};
  return detail::normalise<true>(params, args.dtype, args.options, stream);
}

}  // namespace kernelmark
