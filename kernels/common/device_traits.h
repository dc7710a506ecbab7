#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdint>

#include "kernelmark/launch_options.h"

namespace kernelmark::detail {

/// What the host needs to know of a card to choose a launch.
struct DeviceTraits {
  int sm_count = 0;
  /// The code that the driver loaded was compiled for sm_90 or later. An H100 that runs sm_80's PTX says no.
  bool hopper = false;
  /// And for sm_90a, the only target that has wgmma.
  bool wgmma = false;
  int shared_bytes_per_block = 0;
  int architecture = 0;  ///< That the loaded code was compiled for, such as 80.

  /// How many blocks that each fill an SM run at once, in clusters of `cluster`. A cluster lies within one group of
  /// SMs. Groups have up to 18, and which have fewer differs from card to card.
  [[nodiscard]] constexpr int blocks_at_once(int cluster) const {
    return cluster <= 2 ? sm_count : std::max(1, sm_count / 18) * (16 / cluster * cluster);
  }

  /// With this much shared memory each, an SM holds its even share of so many blocks, and not one more.
  [[nodiscard]] constexpr int shared_bytes_that_spread(std::int64_t blocks) const {
    return static_cast<int>(shared_bytes_per_block / ((blocks + sm_count - 1) / sm_count + 1));
  }
};

/// The traits of the current device. CUDA is asked once per thread and device.
cudaError_t current_device_traits(DeviceTraits& traits);

/// The same, less what `options` forbids.
inline cudaError_t usable_device_traits(const LaunchOptions& options, DeviceTraits& traits) {
  const cudaError_t status = current_device_traits(traits);
  if (options.portable) traits.hopper = traits.wgmma = false;
  return status;
}

}  // namespace kernelmark::detail
