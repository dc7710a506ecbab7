// Cards as the host's choice of a launch sees them.
#pragma once

#include "kernels/common/device_traits.h"

namespace kernelmark::detail {

inline constexpr DeviceTraits kHopper{
    .sm_count = 132, .hopper = true, .wgmma = true, .shared_bytes_per_block = 227 << 10};
inline constexpr DeviceTraits kAmpere{.sm_count = 108, .shared_bytes_per_block = 163 << 10};

}  // namespace kernelmark::detail
