// The product's entry point: check the arguments, choose a kernel, launch it.
#include "kernelmark/gemm.h"

#include <algorithm>
#include <cstdint>

#include "kernels/gemm/choose_config.h"

namespace kernelmark {
namespace {

constexpr std::int64_t kMaxSize = 1 << 30;

bool holds_rows(const void* data, std::int64_t stride, std::int64_t cols) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(data) % detail::kGemmElementBytes == 0;
  return cols == 0 || (data != nullptr && aligned && stride >= cols && stride <= kMaxSize);
}

}  // namespace

cudaError_t gemm(const GemmArgs& args, cudaStream_t stream) {
  if (std::min({args.m, args.n, args.k}) < 0 || std::max({args.m, args.n, args.k}) > kMaxSize)
    return cudaErrorInvalidValue;
  if (args.dtype != DType::kFp16 && args.dtype != DType::kBf16) return cudaErrorInvalidValue;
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
  return std::visit([&](const auto& config) { return detail::launch_gemm(allowed, config, device, stream); },
                    detail::choose_gemm_config(allowed, device));
}

}  // namespace kernelmark
