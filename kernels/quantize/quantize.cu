// The host side: check the arguments, choose a kernel, launch it.
#include "kernelmark/fp8.h"
#include "kernels/common/flat_launch.h"
#include "kernels/common/operands.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/quantize/layouts.h"
#include "kernels/quantize/sm80_quantize.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kPerVector = 8;

bool in_vectors(const QuantizeArgs& a) {
  return (a.cols | a.x_stride | a.q_stride) % kPerVector == 0 && lies_on(a.x, kVectorBytes) && lies_on(a.q, kPerVector);
}

QuantizeParams params_of(const QuantizeArgs& a, int per_access) {
  return {.x = a.x,
          .q = a.q,
          .scale = a.scale,
          .x_stride = static_cast<std::uint32_t>(a.x_stride / per_access),
          .q_stride = static_cast<std::uint32_t>(a.q_stride / per_access),
          .width = static_cast<std::uint32_t>(a.cols / per_access),
          .rows = static_cast<std::uint32_t>(a.rows),
          .groups_per_row = {},
          .groups = 0,
          .scaling = a.scaling,
          .e5m2 = a.format == DType::kE5m2,
          .pdl = a.options.pdl,
          .amax = a.amax};
}

/// For the kernels that number their groups through all rows, and give a block `groups_per_block` of them.
cudaError_t launch_by_groups(void (*kernel)(QuantizeParams), const QuantizeArgs& a, int per_access,
                             std::int64_t groups_per_row, int groups_per_block, int threads, cudaStream_t stream) {
  return for_each_run_of_rows(a.rows, groups_per_row, [&](std::int64_t first, unsigned groups) {
    QuantizeParams p = params_of(a, per_access);
    p.x = static_cast<const std::uint16_t*>(a.x) + first * a.x_stride;
    p.q = static_cast<std::uint8_t*>(a.q) + first * a.q_stride;
    if (a.scaling != Scaling::kTensor) p.scale += first;
    p.groups_per_row = Divisor(groups_per_row);
    p.groups = groups;
    return launch(kernel, {.blocks = ceil_div(groups, groups_per_block), .threads = threads, .pdl = p.pdl}, p, stream);
  });
}

template <class T>
cudaError_t launch_quantize(const QuantizeArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  if (in_vectors(a) && a.scaling != Scaling::kRow) {
    const auto kernel = a.scaling == Scaling::kBlock ? quantize_flat<T, true> : quantize_flat<T, false>;
    return launch_by_groups(kernel, a, kPerVector, scale_blocks(a.cols), FlatQuantize::kGroups, FlatQuantize::kThreads,
                            stream);
  }

  const auto layout = choose_row_layout(a.rows, a.cols / kPerVector, device, kQuantizeLayouts);
  if (!in_vectors(a) || !layout) {
    const std::int64_t groups_per_row = a.scaling == Scaling::kBlock ? scale_blocks(a.cols) : 1;
    return launch_by_groups(quantize_walking<T>, a, 1, groups_per_row, 1, kWalkingThreads, stream);
  }

  const QuantizeParams p = params_of(a, kPerVector);
  return dispatch_row_layout<kQuantizeLayouts>(*layout, a.rows, p.pdl,
                                               [&]<class Team, int kVectors, bool>(const Grid& grid) {
                                                 return launch(quantize_rows<T, Team, kVectors>, grid, p, stream);
                                               });
}

}  // namespace
}  // namespace detail

cudaError_t quantize(const QuantizeArgs& args, cudaStream_t stream) {
  using namespace detail;
  QuantizeArgs a = args;
  const bool known = is_16_bits(a.dtype) && is_fp8(a.format) && is_scaling(a.scaling);
  if (!known || !are_sizes({a.rows, a.cols})) return cudaErrorInvalidValue;
  if (a.rows == 0 || a.cols == 0) return cudaSuccess;
  if (!holds_rows(a.x, a.x_stride, a.cols, 2) || !holds_rows(a.q, a.q_stride, a.cols, 1) || !is_array(a.scale) ||
      (a.scaling == Scaling::kTensor && !is_array(a.amax))) {
    return cudaErrorInvalidValue;
  }

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  a.options.pdl = a.options.pdl && device.hopper;
  return dispatch_16_bits(a.dtype, [&]<class T>() { return launch_quantize<T>(a, device, stream); });
}

}  // namespace kernelmark
