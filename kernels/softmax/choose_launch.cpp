#include "kernels/softmax/choose_launch.h"

#include <algorithm>
#include <bit>

namespace kernelmark::detail {

Walk choose_walk(std::int64_t rows, std::int64_t width, int access_bytes, int at_a_time, const DeviceTraits& device) {
  // Slices of this size leave room for four or five blocks on an SM, and 256 threads suit them.
  constexpr std::int64_t kSliceBytes = 40 << 10;
  constexpr std::int64_t kSliceThreads = 256;

  int cluster = 1;
  const auto slice = [&] { return slice_of(width, cluster); };
  const auto sms_idle = [&] { return 2 * rows * cluster <= device.sm_count && slice() > kSliceThreads * at_a_time; };
  while (device.hopper && cluster < kMaxCluster && (slice() * access_bytes > kSliceBytes || sms_idle())) cluster *= 2;

  const std::int64_t bytes = slice() * access_bytes;
  const std::int64_t threads = std::min({ceil_div(slice(), std::int64_t{at_a_time} * kWarpSize) * kWarpSize,
                                         ceil_div(bytes, kSliceBytes) * kSliceThreads, std::int64_t{kMaxBlockThreads}});
  return {.threads = static_cast<int>(threads), .cluster = cluster};
}

bool can_walk(const Walk& walk) {
  return walk.threads > 0 && walk.threads <= kMaxBlockThreads && walk.threads % kWarpSize == 0 && walk.cluster > 0 &&
         walk.cluster <= kMaxCluster && std::has_single_bit(static_cast<unsigned>(walk.cluster));
}

std::int64_t slice_of(std::int64_t width, int cluster) {
  return ceil_div(ceil_div(width, cluster), kWarpSize) * kWarpSize;
}

int staged_bytes(std::int64_t slice_bytes, const DeviceTraits& device) {
  constexpr std::int64_t kStaticSharedBytes = 4 << 10;
  return slice_bytes + kStaticSharedBytes <= device.shared_bytes_per_block ? static_cast<int>(slice_bytes) : 0;
}

}  // namespace kernelmark::detail
