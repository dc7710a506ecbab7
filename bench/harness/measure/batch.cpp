#include "bench/harness/measure/batch.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace kernelmark::bench {
namespace {

constexpr double kBatchSeconds = 2e-3;
constexpr std::int64_t kMaxLaunches = 1024;
constexpr std::int64_t kMaxLoneLaunches = 16;  // Each has its own clearing read.
constexpr double kRestPerSecondRun = 2;
constexpr std::chrono::seconds kWarmUp{3};

/// Enough launches for a first estimate.
std::int64_t one_visit(const OperandSets& sets) {
  const std::int64_t launches = sets.layout().sets > 1 ? sets.layout().sets : 8;
  return sets.rig().settings().timer == Timer::kSingle ? std::min(launches, kMaxLoneLaunches) : launches;
}

}  // namespace

Batch::Batch(OperandSets& sets, const Launcher& launcher, std::int64_t launches) : sets_(sets), launches_(launches) {
  const Timer timer = sets.rig().settings().timer;
  const std::int64_t per_sequence = timer == Timer::kSingle ? 1 : launches;
  sets.launch_once(launcher);
  for (std::int64_t first = 0; first < launches; first += per_sequence) {
    sequences_.push_back(sets.record(launcher, first, per_sequence, timer == Timer::kBatch));
  }
}

Sample Batch::run() {
  const Settings& settings = sets_.rig().settings();
  sets_.rig().note_progress();
  sets_.restore_in_outs();
  Sample total;
  for (const auto& sequence : sequences_) {
    sets_.prepare_cache();
    // Behind queued work the host would get a head start, and its cost is what this timer is to show.
    if (settings.timer == Timer::kStream) sets_.rig().device().synchronize();
    const Sample sample = sequence->run();
    total.seconds += sample.seconds;
    total.sm_mhz += sample.sm_mhz;
  }
  if (settings.power == Power::kRested && settings.on_gpu()) {
    std::this_thread::sleep_for(std::chrono::duration<double>(kRestPerSecondRun * total.seconds));
  }
  return {.seconds = total.seconds / static_cast<double>(launches_),
          .sm_mhz = total.sm_mhz / static_cast<double>(sequences_.size())};
}

void Batch::warm_up() {
  if (sets_.rig().settings().power != Power::kSustained) return;
  const auto end = std::chrono::steady_clock::now() + kWarmUp;
  while (std::chrono::steady_clock::now() < end) run();
}

double Batch::median_seconds(int count) {
  std::vector<double> seconds(count);
  std::ranges::generate(seconds, [&] { return run().seconds; });
  return quantile(seconds, 0.5);
}

std::int64_t choose_launches(OperandSets& sets, const Launcher& launcher) {
  const OperandLayout& layout = sets.layout();
  if (!layout.may_revisit || sets.rig().settings().timer == Timer::kSingle) return one_visit(sets);
  const double visit_seconds =
      Batch(sets, launcher, one_visit(sets)).median_seconds(1) * static_cast<double>(layout.sets);
  const double most_visits = std::floor(static_cast<double>(kMaxLaunches) / static_cast<double>(layout.sets));
  return layout.sets *
         static_cast<std::int64_t>(std::clamp(std::round(kBatchSeconds / visit_seconds), 1.0, most_visits));
}

Launcher fastest(OperandSets& sets, const std::vector<Launcher>& launchers) {
  if (launchers.empty()) throw std::runtime_error("it offers no way to run this case");
  if (launchers.size() == 1) return launchers.front();
  std::vector<double> seconds;
  seconds.reserve(launchers.size());
  for (const Launcher& launcher : launchers)
    seconds.push_back(Batch(sets, launcher, one_visit(sets)).median_seconds(3));
  return launchers[std::ranges::min_element(seconds) - seconds.begin()];
}

double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], position - std::floor(position));
}

}  // namespace kernelmark::bench
