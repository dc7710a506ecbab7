#include "bench/tune/replay.h"

#include <algorithm>

#include "bench/tune/search.h"

namespace kernelmark::bench {
namespace {

/// Adds one episode to `score`.
void play(const Task& task, const Forecast& forecast, std::uint64_t seed, Score& score) {
  std::mt19937_64 random(seed);
  Search search(task.configs.size(), forecast);
  const double best = std::ranges::min(task.times_us);
  for (std::size_t trial = 0; trial < kRandomStarts + kReplaySteps; ++trial) {
    if (!search.exhausted()) {
      const std::size_t candidate = trial < kRandomStarts ? search.draw(random) : search.next(random);
      search.record(candidate, task.times_us[candidate]);
    }
    if (trial >= kRandomStarts) score.regret.at(trial - kRandomStarts) += search.ranking()[0].time / best - 1;
  }
  if (search.ranking()[0].time == best) ++score.hit_rate;
}

void divide(Score& score, double count) {
  for (double& regret : score.regret) regret /= count;
  score.hit_rate /= count;
}

}  // namespace

Replay replay(const std::vector<Task>& training, const std::vector<Task>& test, std::int64_t episodes,
              std::uint64_t seed) {
  std::mt19937_64 seeds(seed);
  Surrogate surrogate;
  Replay result;
  for (const Task& task : test) {
    const Forecast forecast = surrogate.forecast(training, {task.op, task.shape, task.configs});
    for (std::int64_t episode = 0; episode < episodes; ++episode) {
      const std::uint64_t own_seed = seeds();
      play(task, nullptr, own_seed, result.random);
      play(task, forecast, own_seed, result.surrogate);
    }
  }
  for (Score* score : {&result.random, &result.surrogate})
    divide(*score, static_cast<double>(episodes * std::ssize(test)));
  return result;
}

}  // namespace kernelmark::bench
