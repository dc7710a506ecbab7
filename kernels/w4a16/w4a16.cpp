// The GEMM's entry points: check the arguments, and choose a kernel.
#include "kernelmark/w4a16.h"

#include "kernels/common/operands.h"
#include "kernels/w4a16/config.h"

namespace kernelmark {
namespace detail {
namespace {

bool serves_operands(const GemmW4a16Args& a) {
  const RowOperands x(a.shape.dtype, a.shape.k, {{a.x, a.x_stride}});
  return x.valid() && x.in_vectors() && are_sizes({a.x_stride}) && a.w != nullptr && lies_on(a.w, kVectorBytes) &&
         holds_rows(a.y, a.y_stride, a.shape.n, 2) && lies_on(a.bias, 2);
}

}  // namespace

bool is_served(const W4Shape& s) {
  if (!is_16_bits(s.dtype) || !are_sizes({s.n, s.k, s.group}) || s.k == 0 || s.k % 8 != 0 || s.group == 0) return false;
  if (s.format == W4Format::kMxfp4) return s.group == kMxfp4Group && s.k % kMxfp4Group == 0;
  return s.format >= W4Format::kGptq && s.format <= W4Format::kAwq &&
         (s.group == 32 || s.group == 64 || s.group % PackedLayout::kBlockK == 0 || s.group >= s.k);
}

W4Params w4_params(const GemmW4a16Args& a, const W4Config& config) {
  return {.gemm = {.m = static_cast<int>(a.m),
                   .n = static_cast<int>(a.shape.n),
                   .k = static_cast<int>(a.shape.k),
                   .pdl = a.options.pdl,
                   .constant_weights = a.options.pdl && a.options.constant_weights,
                   .y_is_bf16 = a.shape.dtype == DType::kBf16,
                   .bias = static_cast<const std::uint16_t*>(a.bias),
                   .x_stride = static_cast<std::uint32_t>(a.x_stride),
                   .w_stride = 0,
                   .x = a.x,
                   .w = a.w,
                   .y = a.y,
                   .y_stride = static_cast<std::uint32_t>(a.y_stride),
                   .scales = {}},
          .layout = PackedLayout(a.shape),
          .stages = config.stages,
          .x_bytes = config.x_bytes(a),
          .stage_bytes = config.stage_bytes(a),
          .pipeline_bytes = config.pipeline_bytes(a),
          .chunk_log2 = std::countr_zero(static_cast<unsigned>(config.chunk_blocks(a)))};
}

GemmW4a16Args w4_args(const GroupedProblem& p) {
  const GemmProblem& a = p.gemm;
  return {p.w4.value(), p.groups.rows, a.x, a.x_stride, a.w, a.y, a.y_stride, a.options, a.bias};
}

cudaError_t launch_grouped_w4(const GroupedProblem& p, const DeviceTraits& device, cudaStream_t stream) {
  const auto [config, blocks_per_sm] = choose_w4_config(p, device);
  return (config.tile.wgmma ? launch_grouped_w4_wgmma : launch_grouped_w4_mma)(p, config,
                                                                               blocks_per_sm * device.sm_count, stream);
}

}  // namespace detail

std::size_t packed_w4_bytes(const W4Shape& shape) {
  return detail::is_served(shape) ? detail::PackedLayout(shape).bytes : 0;
}

cudaError_t gemm_w4a16(const GemmW4a16Args& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_served(args.shape) || !are_sizes({args.m})) return cudaErrorInvalidValue;
  if (args.m == 0 || args.shape.n == 0) return cudaSuccess;
  if (!serves_operands(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  GemmW4a16Args a = args;
  a.options.pdl = a.options.pdl && device.hopper;
  const auto config =
      a.options.config != nullptr ? find_w4_config(*a.options.config, a, device) : choose_w4_config(a, device);
  if (!config) return cudaErrorInvalidConfiguration;
  return config->tile.wgmma ? launch_w4_wgmma(a, *config, device.sm_count, stream) : launch_w4_mma(a, *config, stream);
}

std::vector<LaunchConfig> gemm_w4a16_configs(const GemmW4a16Args& a) {
  using namespace detail;
  DeviceTraits device;
  if (!is_served(a.shape) || !are_sizes({a.m}) || a.m == 0 || a.shape.n == 0 ||
      usable_device_traits(a.options, device) != cudaSuccess)
    return {};
  return list_w4_configs(a, device);
}

}  // namespace kernelmark
