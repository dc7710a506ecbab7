#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "kernels/common/device_traits.h"

namespace kernelmark::detail {

/// For kernels whose loads in flight, or whose x, need most of the L1.
inline constexpr int kSmallCarveout = 28;

struct Grid {
  std::int64_t blocks;  ///< Along x,
  dim3 threads;
  int cluster = 1;  ///< in clusters of this many.
  int split = 1;    ///< Blocks along y, which are all one cluster.
  int layers = 1;   ///< Blocks along z.
  int shared_bytes = 0;
  bool pdl = false;
  int rows = 1;  ///< Clusters along y.
  /// A dependent launch's blocks start wherever there is room, so the SMs that come free first would get all that they
  /// hold, and others none. This asks for so much shared memory that none gets more than its share.
  bool spreads = false;
  /// The percent of an SM's L1 that is to be shared memory. An SM must drain to change that, so without one a dependent
  /// launch runs with whatever an earlier kernel chose.
  std::optional<int> carveout{};
};

/// The limit belongs to the kernel and not to a launch, so one thread must never lower it under another.
inline cudaError_t allow_all_shared_memory(const void* kernel) {
  DeviceTraits device;
  cudaFuncAttributes now{};
  cudaError_t status = current_device_traits(device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&now, kernel);
  const int most = device.shared_bytes_per_block - static_cast<int>(now.sharedSizeBytes);
  if (status != cudaSuccess || now.maxDynamicSharedSizeBytes == most) return status;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most);
}

template <class Params>
cudaError_t launch(void (*kernel)(Params), const Grid& grid, const std::type_identity_t<Params>& params,
                   cudaStream_t stream) {
  if (grid.blocks > std::numeric_limits<int>::max()) return cudaErrorInvalidValue;
  int shared_bytes = grid.shared_bytes;
  if (grid.pdl && grid.spreads) {
    DeviceTraits device;
    if (const cudaError_t status = current_device_traits(device); status != cudaSuccess) return status;
    shared_bytes =
        std::max(shared_bytes, device.shared_bytes_that_spread(grid.blocks * grid.split * grid.rows * grid.layers));
  }
  constexpr int kSharedBytesUnasked = 32 << 10;  // Of 48 KB, some may be static.
  if (shared_bytes > kSharedBytesUnasked) {
    const cudaError_t status = allow_all_shared_memory(reinterpret_cast<const void*>(kernel));
    if (status != cudaSuccess) return status;
  }
  if (grid.carveout) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, *grid.carveout);
    if (status != cudaSuccess) return status;
  }

  cudaLaunchAttribute attributes[2]{};
  unsigned count = 0;
  if (grid.cluster * grid.split > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(grid.cluster), static_cast<unsigned>(grid.split), 1};
  }
  if (grid.pdl) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{
      .gridDim = dim3(static_cast<unsigned>(grid.blocks), grid.split * grid.rows, grid.layers),
      .blockDim = grid.threads,
      .dynamicSmemBytes = static_cast<std::size_t>(shared_bytes),
      .stream = stream,
      .attrs = attributes,
      .numAttrs = count};
  return cudaLaunchKernelEx(&config, kernel, params);
}

}  // namespace kernelmark::detail
