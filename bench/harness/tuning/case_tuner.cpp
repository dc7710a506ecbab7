#include "bench/harness/tuning/case_tuner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernelmark::bench {
namespace {

constexpr std::size_t kBatches = 5;
constexpr std::size_t kLeaders = 3;
constexpr int kPlayOffRounds = 8;

/// A candidate whose first two batches are both this far behind the best gets no more.
constexpr double kHopeless = 1.15;

/// Only a candidate this near the best can win, and so needs the whole check, which takes far longer than its timing.
constexpr double kContender = 1.05;

}  // namespace

CaseTuner::CaseTuner(Rig& rig, const PlannedRow& row, const std::vector<LaunchConfig>& candidates, Warn warn)
    : rig_(rig),
      row_(row),
      candidates_(candidates),
      warn_(std::move(warn)),
      run_(rig, *row.op, row.c, kMaxOperandSets) {}

std::optional<double> CaseTuner::try_out(std::size_t candidate) {
  const LaunchConfig& config = candidates_[candidate];
  const std::string what = fmt::format("{} with {}", row_.name, config.to_string());
  const Watchdog::Watch watch = rig_.watch(row_.name);
  try {
    const auto shared_config = std::make_shared<const LaunchConfig>(config);
    Verified verified = run_.screen(row_.implementation_index, shared_config);
    verified.launches = run_.choose_launches(verified);
    Batch batch = run_.new_batch(verified);
    if (!best_seconds_) batch.warm_up();
    std::vector<double> seconds = {batch.run().seconds, batch.run().seconds};
    if (!best_seconds_ || std::ranges::min(seconds) < kHopeless * *best_seconds_) {
      while (seconds.size() < kBatches) seconds.push_back(batch.run().seconds);
    }
    run_.verify_after_timing(verified, batch);
    const double median = quantile(seconds, 0.5);
    if (median <= kContender * best_seconds_.value_or(median) || rig_.settings().check == Check::kFull) {
      run_.verify(row_.implementation_index, shared_config);
      best_seconds_ = std::min(median, best_seconds_.value_or(median));
      passed_.emplace(candidate, std::move(verified));
    }
    return 1e6 * median;
  } catch (const std::exception& error) {
    if (!rig_.device().recover())
      throw std::runtime_error(fmt::format("{} left the GPU unusable: {}", what, error.what()));
    warn_(fmt::format("{} is out of the search: {}", what, error.what()));
    run_.reset_operands();
    return std::nullopt;
  }
}

Winner CaseTuner::play_off(const std::vector<Observation>& ranking) {
  struct Player {
    std::size_t candidate;
    std::vector<double> seconds{};

    [[nodiscard]] double time_us() const { return 1e6 * quantile(seconds, 0.5); }
  };
  const Watchdog::Watch watch = rig_.watch(row_.name);
  std::vector<Player> players;
  for (const Observation& entry : ranking) {
    if (passed_.contains(entry.candidate) && (players.size() < kLeaders || entry.candidate == 0))
      players.push_back({entry.candidate});
  }
  for (int round = 0; round < kPlayOffRounds; ++round) {
    for (Player& player : players) player.seconds.push_back(run_.batch(passed_.at(player.candidate)).run().seconds);
    std::ranges::reverse(players);
  }
  const Player& best = *std::ranges::min_element(players, {}, &Player::time_us);
  const auto built_in = std::ranges::find(players, 0, &Player::candidate);
  return {candidates_[best.candidate], best.time_us(), built_in != players.end() ? built_in->time_us() : 0};
}

}  // namespace kernelmark::bench
