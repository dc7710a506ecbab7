// The timer. docs/measurement.md gives the reasons for each step.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "bench/harness/measure/operand_sets.h"

namespace kernelmark::bench {

/// Launches that are timed together.
class Batch {
 public:
  Batch(OperandSets& sets, const Launcher& launcher, std::int64_t launches);

  /// Restores the operands, prepares the cache, runs and rests. The time is that of one launch.
  Sample run();

  [[nodiscard]] std::int64_t launches() const { return launches_; }

  /// Under --power=sustained, runs until the card has settled at its power limit.
  void warm_up();

  /// Of one launch, over `count` runs.
  double median_seconds(int count);

 private:
  OperandSets& sets_;
  std::int64_t launches_;
  std::vector<std::unique_ptr<Sequence>> sequences_;
};

/// Launches per batch: whole visits of all sets, about 2 ms of them where a set may be visited again.
std::int64_t choose_launches(OperandSets& sets, const Launcher& launcher);

Launcher fastest(OperandSets& sets, const std::vector<Launcher>& launchers);

/// Interpolates between order statistics. `values` is not empty.
double quantile(std::vector<double> values, double fraction);

}  // namespace kernelmark::bench
