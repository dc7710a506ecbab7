#pragma once

#include <map>

#include "bench/harness/measure/ceiling_problems.h"
#include "bench/harness/measure/rig.h"

namespace kernelmark::bench {

/// The least time that a problem can take on this card: that of a plain kernel which moves its bytes, or of its FLOPs
/// at cuBLASLt's best dense rate. Both are measured in this run, under this run's settings, and remembered.
class Floor {
 public:
  explicit Floor(Rig& rig) : rig_(rig) {}

  /// May use the rig's pool.
  double seconds(const Problem& problem, DType dtype);

 private:
  double stream_seconds(const Traffic& traffic);
  double peak_flops_per_second(DType dtype);

  Rig& rig_;
  std::map<Traffic, double> stream_seconds_;
  std::map<DType, double> peak_rates_;
};

}  // namespace kernelmark::bench
