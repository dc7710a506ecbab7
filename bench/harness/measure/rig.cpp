#include "bench/harness/measure/rig.h"

#include <algorithm>

namespace kernelmark::bench {

std::byte* Rig::pool(std::int64_t bytes) {
  if (bytes > pool_bytes_ || !pool_) {
    // Most cases fit the first pool, and so run on the same pages whatever ran before them.
    const DeviceInfo& info = device_.info();
    pool_.reset();
    pool_bytes_ = std::max(bytes, std::min(20 * info.l2_bytes, info.usable_bytes));
    pool_ = device_.allocate(pool_bytes_);
  }
  return pool_.get();
}

void Rig::clear_cache() {
  // The L2 does not evict in strict order, so one cache's worth would leave some lines behind.
  const std::int64_t bytes = 5 * device_.info().l2_bytes;
  if (!sweeper_) {
    sweeper_ = device_.allocate(bytes);
    device_.fill_bytes(sweeper_.get(), 0, bytes);
  }
  device_.read(sweeper_.get(), bytes);
}

}  // namespace kernelmark::bench
