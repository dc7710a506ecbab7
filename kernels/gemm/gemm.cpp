// The GEMMs' entry points: check the arguments, choose a kernel, launch it.
#include "kernelmark/gemm.h"

#include "kernelmark/fp8.h"
#include "kernels/common/operands.h"
#include "kernels/gemm/choose_config.h"
#include "kernels/gemm/knobs.h"

namespace kernelmark {
namespace detail {
namespace {

bool serves_sizes_and_dtype(const GemmProblem& a) {
  return are_sizes({a.m, a.n, a.k}) && is_16_bits(a.dtype) && is_scaling(a.scaling);
}

bool serves_scales(const GemmProblem& a) {
  return is_array(a.x_scale) && is_array(a.w_scale) &&
         (a.scaling != Scaling::kBlock || holds_rows(a.w_scale, a.w_scale_stride, scale_blocks(a.k), sizeof(float)));
}

bool serves_operands(const GemmProblem& a) {
  if (!holds_rows(a.y, a.y_stride, a.n, kGemmOutputBytes) || !lies_on(a.bias, kGemmOutputBytes)) return false;
  if (a.k == 0) return true;
  return holds_rows(a.x, a.x_stride, a.k, a.operand_bytes()) && holds_rows(a.w, a.w_stride, a.k, a.operand_bytes()) &&
         (!a.fp8 || serves_scales(a));
}

cudaError_t multiply(GemmProblem a, cudaStream_t stream) {
  if (!serves_sizes_and_dtype(a)) return cudaErrorInvalidValue;
  if (a.m == 0 || a.n == 0) return cudaSuccess;
  if (!serves_operands(a)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  a.options.pdl = a.options.pdl && device.hopper;
  const LaunchConfig* wanted = a.options.config;
  const auto config = wanted != nullptr ? find_gemm_config(*wanted, a, device) : choose_gemm_config(a, device);
  if (!config) return cudaErrorInvalidConfiguration;
  return std::visit([&](const auto& own) { return launch_gemm(a, own, device, stream); }, *config);
}

std::vector<LaunchConfig> list_configs(const GemmProblem& a) {
  DeviceTraits device;
  const bool launches = serves_sizes_and_dtype(a) && a.m > 0 && a.n > 0;
  if (!launches || usable_device_traits(a.options, device) != cudaSuccess) return {};
  return list_gemm_configs(a, device);
}

}  // namespace

cudaError_t launch_gemm(const GemmProblem& args, const PersistentConfig& config, const DeviceTraits& device,
                        cudaStream_t stream) {
  if (args.has_block_scales()) return launch_persistent_fp8_block(args, config, device.sm_count, stream);
  if (args.fp8) return launch_persistent_fp8(args, config, device.sm_count, stream);
  return (args.dtype == DType::kBf16 ? launch_persistent_bf16 : launch_persistent_fp16)(args, config, device.sm_count,
                                                                                        stream);
}

}  // namespace detail

cudaError_t gemm(const GemmArgs& args, cudaStream_t stream) { return detail::multiply(args, stream); }

std::vector<LaunchConfig> gemm_configs(const GemmArgs& args) { return detail::list_configs(args); }

cudaError_t gemm_fp8(const GemmFp8Args& args, cudaStream_t stream) { return detail::multiply(args, stream); }

std::vector<LaunchConfig> gemm_fp8_configs(const GemmFp8Args& args) { return detail::list_configs(args); }

}  // namespace kernelmark
