// The host side: check the arguments, choose a thread's share of a row, launch.
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/fused/sm80_norm_quantize.cuh"

namespace kernelmark {
namespace detail {
namespace {

bool is_valid(const AddRmsNormQuantizeArgs& a) {
  const auto holds = [&](const void* data, std::int64_t stride, int alignment = kVectorBytes) {
    return holds_rows(data, stride, a.cols, alignment) && (stride | a.cols) % 8 == 0;
  };
  return (a.scaling == Scaling::kRow || a.scaling == Scaling::kBlock) && a.cols <= kMaxNormQuantizeCols &&
         holds(a.x, a.x_stride) && holds(a.weight, a.cols) && holds(a.q, a.q_stride, 8) && is_array(a.scale) &&
         (a.residual == nullptr || holds(a.residual, a.residual_stride)) && (a.y == nullptr || holds(a.y, a.y_stride));
}

/// A few rows are quickest with the most threads. Many need more bytes in flight for each.
int vectors_per_thread(const AddRmsNormQuantizeArgs& a, const DeviceTraits& device) {
  const std::int64_t threads = a.rows <= device.sm_count ? kMaxBlockThreads : 128;
  return a.cols / 8 <= threads ? 1 : a.cols / 8 <= 2 * threads ? 2 : 4;
}

}  // namespace
}  // namespace detail

cudaError_t add_rmsnorm_quantize(const AddRmsNormQuantizeArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_16_bits(args.dtype) || !are_sizes({args.rows, args.cols})) return cudaErrorInvalidValue;
  if (args.rows == 0 || args.cols == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  AddRmsNormQuantizeArgs a = args;
  a.options.pdl = a.options.pdl && device.hopper;
  const int vectors = vectors_per_thread(a, device);
  const Grid grid{
      .blocks = a.rows, .threads = ceil_div(a.cols / 8, vectors * kWarpSize) * kWarpSize, .pdl = a.options.pdl};
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    const auto kernel = vectors == 1 ? norm_quantize<T, 1> : vectors == 2 ? norm_quantize<T, 2> : norm_quantize<T, 4>;
    return launch(kernel, grid, a, stream);
  });
}

}  // namespace kernelmark
