// The searches, on made-up times whose best config is known.
#include "bench/tune/search.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "bench/tune/replay.h"

namespace kernelmark::bench {
namespace {

/// 8 tiles x 6 splits x 2 of a knob that does nothing. The best split follows K, and the level is arbitrary.
Task made_up(int m, int log_k, double level = 1) {
  Task task{"op", fmt::format("m:{}/k:{}/dtype:bf16", m, 1 << log_k)};
  for (int tile = 0; tile < 8; ++tile) {
    for (int split = 0; split < 6; ++split) {
      for (const int idle : {0, 1}) {
        task.configs.push_back({{"tile", 8 << tile}, {"split", 1 << split}, {"idle", idle}});
        task.times_us.push_back(level * (1 + 0.05 * std::pow(tile - 5, 2) + 0.1 * std::abs(split - (log_k - 8))));
      }
    }
  }
  return task;
}

TEST(Search, TriesEachCandidateOnceAndRanksThoseThatPassed) {
  const Task task = made_up(1, 10);
  for (const Forecast& forecast : {Forecast(), Surrogate().forecast({}, task)}) {
    std::mt19937_64 random(1);
    Search search(task.configs.size(), forecast);
    std::set<std::size_t> tried;
    while (!search.exhausted()) {
      const std::size_t next = search.next(random);
      ASSERT_TRUE(tried.insert(next).second);
      search.record(next, task.times_us[next] == 1 ? std::nullopt : std::optional(task.times_us[next]));
    }
    EXPECT_EQ(search.ranking().size(), task.configs.size() - 2);
    EXPECT_DOUBLE_EQ(search.ranking().front().time, 1.05);
  }
}

TEST(Surrogate, LearnsWhatTheLastAxisDoesWhateverEachShapesLevel) {
  std::vector<Task> training;
  for (int log_k = 8; log_k < 14; ++log_k) training.push_back(made_up(64, log_k, std::pow(30, log_k % 3)));
  const Replay result = replay(training, {made_up(128, 8, 1e-3), made_up(32, 13, 1e5)}, 20, 0);
  EXPECT_LT(result.surrogate.regret[1], 0.01);
  EXPECT_EQ(result.surrogate.hit_rate, 1);
  EXPECT_GT(result.random.regret.back(), 0.1);
}

TEST(Surrogate, BeatsRandomSearchWithNoMeasurementsOfItsOp) {
  Task other = made_up(1, 13);
  other.op = "other";
  const Replay result = replay({other}, {made_up(1, 9)}, 200, 0);
  EXPECT_LT(result.surrogate.regret.back(), 0.7 * result.random.regret.back());
  EXPECT_EQ(result.surrogate.regret, replay({}, {made_up(1, 9)}, 200, 0).surrogate.regret);
}

TEST(Surrogate, ServesAHundredThousandConfigs) {
  Task task{"op", "n:1"};
  for (int i = 0; i < 100'000; ++i) task.configs.push_back({{"a", i / 316}, {"b", i % 316}});
  const std::vector<double> promise = Surrogate().forecast({}, task)({{0, 2.0}, {99'999, 1.0}});
  EXPECT_GT(promise.at(99'000), promise.at(1));
}

TEST(Replay, RandomSearchHitsAsOftenAsChanceSays) {
  const double miss = (88.0 * 87) / (96 * 95);  // Neither of the 2 best among 8 of 96.
  EXPECT_NEAR(replay({}, {made_up(1, 9)}, 4000, 0).random.hit_rate, 1 - miss, 0.02);
}

}  // namespace
}  // namespace kernelmark::bench
