// The product's entry point: check the arguments, choose a kernel, launch it.
#include "kernelmark/gemm.h"

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/choose_config.h"
#include "kernels/gemm/knobs.h"

namespace kernelmark {
namespace {

constexpr std::int64_t kMaxSize = 1 << 30;

bool holds_rows(const void* data, std::int64_t stride, std::int64_t cols) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(data) % detail::kGemmElementBytes == 0;
  return cols == 0 || (data != nullptr && aligned && stride >= cols && stride <= kMaxSize);
}

bool serves_sizes_and_dtype(const GemmArgs& a) {
  return std::min({a.m, a.n, a.k}) >= 0 && std::max({a.m, a.n, a.k}) <= kMaxSize &&
         (a.dtype == DType::kFp16 || a.dtype == DType::kBf16);
}

}  // namespace

cudaError_t gemm(const GemmArgs& args, cudaStream_t stream) {
  if (!serves_sizes_and_dtype(args)) return cudaErrorInvalidValue;
  if (args.m == 0 || args.n == 0) return cudaSuccess;
  if (!holds_rows(args.x, args.x_stride, args.k) || !holds_rows(args.w, args.w_stride, args.k) ||
      !holds_rows(args.y, args.y_stride, args.n)) {
    return cudaErrorInvalidValue;
  }

  detail::DeviceTraits device;
  if (const cudaError_t status = detail::usable_device_traits(args.options, device); status != cudaSuccess)
    return status;
  GemmArgs allowed = args;
  allowed.options.pdl = args.options.pdl && device.hopper;
  const LaunchConfig* wanted = args.options.config;
  const auto config =
      wanted != nullptr ? detail::find_gemm_config(*wanted, args, device) : detail::choose_gemm_config(args, device);
  if (!config) return cudaErrorInvalidConfiguration;
  return std::visit([&](const auto& own) { return detail::launch_gemm(allowed, own, device, stream); }, *config);
}

std::vector<LaunchConfig> gemm_configs(const GemmArgs& args) {
  detail::DeviceTraits device;
  const bool launches = serves_sizes_and_dtype(args) && args.m > 0 && args.n > 0;
  if (!launches || detail::usable_device_traits(args.options, device) != cudaSuccess) return {};
  return detail::list_gemm_configs(args, device);
}

}  // namespace kernelmark
