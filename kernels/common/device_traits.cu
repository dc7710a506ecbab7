#include "kernels/common/device_traits.h"

#include <array>

namespace kernelmark::detail {
namespace {

// Compiled for the same targets as every other kernel, so its attributes tell which of them the driver picked.
constexpr int kThreadsThatMeanWgmma = 96;
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
__global__ void __launch_bounds__(kThreadsThatMeanWgmma) probe() {}
#else
__global__ void probe() {}
#endif

cudaError_t query(int device, DeviceTraits& traits) {
  cudaFuncAttributes code{};
  cudaError_t status = cudaFuncGetAttributes(&code, probe);
  if (status == cudaSuccess) status = cudaDeviceGetAttribute(&traits.sm_count, cudaDevAttrMultiProcessorCount, device);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&traits.shared_bytes_per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  traits.wgmma = code.maxThreadsPerBlock == kThreadsThatMeanWgmma;
  traits.architecture = code.ptxVersion;
  traits.hopper = code.ptxVersion >= 90;
  return status;
}

}  // namespace

cudaError_t current_device_traits(DeviceTraits& traits) {
  constexpr int kCachedDevices = 16;
  thread_local std::array<DeviceTraits, kCachedDevices> cache{};

  int device = 0;
  cudaError_t status = cudaGetDevice(&device);
  if (status != cudaSuccess) return status;
  if (device >= kCachedDevices) return query(device, traits);
  if (cache[device].sm_count == 0) status = query(device, cache[device]);
  traits = cache[device];
  return status;
}

}  // namespace kernelmark::detail
