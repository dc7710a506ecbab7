// The search for one case's best config, under the run's own check and timer.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/measure/case_run.h"
#include "bench/harness/plan/plan.h"
#include "bench/tune/search.h"
#include "bench/tune/winners.h"

namespace kernelmark::bench {

class CaseTuner {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// The first candidate is the built-in choice. It takes over the rig's pool.
  CaseTuner(Rig& rig, const PlannedRow& row, const std::vector<LaunchConfig>& candidates, Warn warn);

  /// Checks a candidate and returns its microseconds. One that fails is reported, and has none. Throws if it has left
  /// the GPU unusable.
  std::optional<double> try_out(std::size_t candidate);

  /// The fastest of many noisy times is too good to be true, so the leaders and the built-in choice are timed anew, in
  /// turns. `ranking` is not empty.
  Winner play_off(const std::vector<Observation>& ranking);

 private:
  Rig& rig_;
  const PlannedRow& row_;
  const std::vector<LaunchConfig>& candidates_;
  Warn warn_;
  std::map<std::size_t, Verified> passed_;
  CaseRun run_;
  std::optional<double> best_seconds_;
};

}  // namespace kernelmark::bench
