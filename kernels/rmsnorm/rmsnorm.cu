// The host side of both ops: check the arguments, choose a kernel, launch it.
#include "kernelmark/rmsnorm.h"

#include <cstdint>

#include "kernels/common/device_traits.h"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/row_layout.h"
#include "kernels/rmsnorm/sm80_rmsnorm_one_pass.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_two_pass.cuh"

namespace kernelmark {
namespace detail {
namespace {

/// Whether every row of every operand starts and ends on a multiple of `bytes`. `p` still counts elements.
bool rows_aligned(const RmsNormParams& p, DType dtype, std::uint64_t bytes) {
  const auto address = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  const std::uint64_t lengths = p.width | p.x_stride | p.residual_stride | p.y_stride;
  return (address(p.x) | address(p.residual) | address(p.weight) | address(p.y) | lengths * size_of(dtype)) % bytes ==
         0;
}

template <bool kAdd>
bool operands_valid(const RmsNormParams& p, DType dtype) {
  const auto holds_rows = [&](const void* data, std::int64_t stride) { return data != nullptr && stride >= p.width; };
  return holds_rows(p.x, p.x_stride) && holds_rows(p.y, p.y_stride) && p.weight != nullptr &&
         (!kAdd || (holds_rows(p.residual, p.residual_stride) && p.residual != p.x)) &&
         rows_aligned(p, dtype, size_of(dtype));
}

RmsNormParams counted_in_vectors(RmsNormParams p, int elements_per_vector) {
  for (std::int64_t* length : {&p.width, &p.x_stride, &p.residual_stride, &p.y_stride}) *length /= elements_per_vector;
  return p;
}

template <class T, bool kAdd>
cudaError_t launch_one_pass(const RmsNormParams& p, int layout, cudaStream_t stream) {
  return dispatch_index<kRowLayouts.size()>(layout, [&]<int kIndex>() {
    constexpr RowLayout kLayout = kRowLayouts[kIndex];
    using Team = RowTeam<kLayout.threads, kLayout.rows_per_block, kLayout.cluster>;
    const Grid grid{.blocks = ceil_div(p.rows, Team::kRows) * kLayout.cluster,
                    .threads = Team::kBlockThreads,
                    .cluster = kLayout.cluster,
                    .pdl = p.pdl};
    constexpr bool kManyWaves = kLayout.max_blocks_per_sm == 0;
    return launch(rmsnorm_one_pass<T, Team, kLayout.vectors, kAdd, kManyWaves>, grid, p, stream);
  });
}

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
  if (!operands_valid<kAdd>(p, dtype)) return cudaErrorInvalidValue;

  return dispatch_dtype(dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = current_device_traits(device); status != cudaSuccess) return status;
    device.hopper = device.hopper && !options.portable;
    p.inverse_cols = 1.0F / static_cast<float>(p.width);
    p.pdl = options.pdl && device.hopper;
    p.constant_weights = options.constant_weights && p.pdl;

    if (!rows_aligned(p, dtype, kVectorBytes)) return launch_two_pass<ScalarAccess<T>, kAdd>(p, stream);
    p = counted_in_vectors(p, VectorAccess<T>::kSize);
    const auto layout = choose_row_layout(p.rows, p.width, device);
    if (!layout) return launch_two_pass<VectorAccess<T>, kAdd>(p, stream);

    p.prefetch_rows = choose_prefetch_rows(p.rows, p.width * kVectorBytes * (kAdd ? 2 : 1), device);
    p.prefetching_rows = p.prefetch_rows > 0 ? p.rows - p.prefetch_rows : 0;
    return launch_one_pass<T, kAdd>(p, *layout, stream);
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
