// SwiGLU. A thread makes one access of the output, and the blocks in flight read one stretch of memory: nothing more
// elaborate was any faster.
#include "kernelmark/swiglu.h"

#include <cstdint>

#include "kernels/common/activations.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/divisor.h"
#include "kernels/common/flat_launch.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"

namespace kernelmark {
namespace detail {

/// Widths and strides count accesses: vectors or single elements, as the kernel reads them.
struct SwigluParams {
  const void* gate_up;
  std::int64_t gate_up_stride;
  void* y;
  std::int64_t y_stride;
  Divisor width;
  unsigned threads;
  bool pdl;
};

template <class Access>
__global__ void __launch_bounds__(kMaxBlockThreads, 1) swiglu_flat(const SwigluParams p) {
  using Bits = typename Access::Bits;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= p.threads) return;
  const auto [row, column] = p.width.divide(thread);
  const Bits* gate_up = static_cast<const Bits*>(p.gate_up) + row * p.gate_up_stride + column;

  ptx::wait_and_launch_dependents_if(p.pdl);
  const auto gate = Access::unpack(Bits(gate_up[0]));
  auto y = Access::unpack(Bits(gate_up[p.width.value()]));
#pragma unroll
  for (int i = 0; i < Access::kSize; ++i) y[i] *= silu(gate[i]);
  static_cast<Bits*>(p.y)[row * p.y_stride + column] = Access::pack(y);
}

namespace {

template <class Access>
cudaError_t launch_swiglu(const SwigluArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  using T = typename Access::Element;
  const std::int64_t width = a.cols / Access::kSize;
  return for_each_run_of_rows(a.rows, width, [&](std::int64_t first, unsigned threads) {
    const SwigluParams p{.gate_up = static_cast<const T*>(a.gate_up) + first * a.gate_up_stride,
                         .gate_up_stride = a.gate_up_stride / Access::kSize,
                         .y = static_cast<T*>(a.y) + first * a.y_stride,
                         .y_stride = a.y_stride / Access::kSize,
                         .width = Divisor(width),
                         .threads = threads,
                         .pdl = a.options.pdl && device.hopper};
    // Small blocks spread a few rows over more SMs.
    const int block = threads < 128U * device.sm_count ? 128 : 512;
    return launch(swiglu_flat<Access>, {.blocks = ceil_div(threads, block), .threads = block, .pdl = p.pdl}, p, stream);
  });
}

}  // namespace
}  // namespace detail

cudaError_t swiglu(const SwigluArgs& a, cudaStream_t stream) {
  using namespace detail;
  if (a.rows < 0 || a.cols < 0 || a.cols > INT32_MAX) return cudaErrorInvalidValue;
  if (a.rows == 0 || a.cols == 0) return cudaSuccess;
  const RowOperands operands(a.dtype, a.cols, {{a.gate_up, a.gate_up_stride}, {a.y, a.y_stride}});
  if (!operands.valid() || a.gate_up_stride < 2 * a.cols) return cudaErrorInvalidValue;

  return dispatch_dtype(a.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
    return dispatch_access<T>(operands.in_vectors(),
                              [&]<class Access>() { return launch_swiglu<Access>(a, device, stream); });
  });
}

}  // namespace kernelmark
