#include "kernels/common/row_layout.h"

#include <algorithm>

namespace kernelmark::detail {

std::optional<int> choose_row_layout(std::int64_t rows, std::int64_t row_vectors, const DeviceTraits& device) {
  const auto suits = [&](const RowLayout& layout) {
    const std::int64_t max_rows =
        std::int64_t{layout.max_blocks_per_sm} * device.sm_count * layout.rows_per_block / layout.cluster;
    return row_vectors <= layout.capacity() && (layout.cluster == 1 || device.hopper) &&
           (layout.max_blocks_per_sm == 0 || rows <= max_rows);
  };
  const auto* const found = std::ranges::find_if(kRowLayouts, suits);
  if (found == kRowLayouts.end()) return std::nullopt;
  return static_cast<int>(found - kRowLayouts.begin());
}

std::int64_t choose_prefetch_rows(std::int64_t rows, std::int64_t row_bytes, const DeviceTraits& device) {
  // About what the resident blocks have in flight: 4 MB on an H100, where 3 to 5 MB do equally well. A matrix that is
  // not twice as large is mostly in flight at once anyway.
  constexpr std::int64_t kBytesAheadPerSm = 32 << 10;
  const std::int64_t ahead = kBytesAheadPerSm * device.sm_count / row_bytes;
  return device.hopper && rows >= 2 * ahead ? ahead : 0;
}

}  // namespace kernelmark::detail
