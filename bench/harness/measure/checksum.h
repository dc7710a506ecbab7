#pragma once

#include <cstdint>
#include <vector>

#include "bench/harness/device/device.h"
#include "bench/harness/measure/contents.h"

namespace kernelmark::bench {

/// Tells cheaply whether two launches gave the same bits.
class Checksums {
 public:
  explicit Checksums(Device& device);

  /// One for each of the first `copies` copies, over all the regions, which have that many.
  [[nodiscard]] std::vector<std::uint64_t> of(const std::vector<Region>& regions, std::int64_t copies) const;

 private:
  Device& device_;
  Buffer sums_;
};

}  // namespace kernelmark::bench
