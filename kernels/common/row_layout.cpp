#include "kernels/common/row_layout.h"

#include <algorithm>

namespace kernelmark::detail {

std::optional<int> choose_row_layout(std::int64_t rows, std::int64_t row_vectors, const DeviceTraits& device,
                                     std::span<const RowLayout> layouts) {
  const auto suits = [&](const RowLayout& layout) {
    const std::int64_t max_rows =
        std::int64_t{layout.max_blocks_per_sm} * device.sm_count * layout.rows_per_block / layout.cluster;
    return row_vectors <= layout.capacity() && (layout.cluster == 1 || device.hopper) &&
           (layout.many_waves() || rows <= max_rows);
  };
  const auto found = std::ranges::find_if(layouts, suits);
  if (found == layouts.end()) return std::nullopt;
  return static_cast<int>(found - layouts.begin());
}

RowPrefetch choose_prefetch(std::int64_t rows, std::int64_t row_bytes, const DeviceTraits& device, int kb_per_sm) {
  // A matrix that is not half as large again as the distance is mostly in flight at once anyway.
  const std::int64_t ahead = std::int64_t{kb_per_sm} * 1024 * device.sm_count / row_bytes;
  if (!device.hopper || ahead == 0 || 2 * rows < 3 * ahead) return {};
  return {.ahead = ahead, .below = rows - ahead};
}

}  // namespace kernelmark::detail
