// The method of measurement, on a device whose clock the test sets.
#include "bench/harness/measure/runner.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "bench/harness/measure/checker.h"
#include "bench/harness/op.h"

namespace kernelmark::bench {
namespace {

struct Script {
  double now = 0;
  std::string events;  ///< 'r' for a read, and the letter of each sequence's implementation.
  char running = '-';
  bool alive = true;
};

class ScriptedDevice final : public Device {
 public:
  explicit ScriptedDevice(Script& script) : script_(script) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Executor executor() const override { return host_->executor(); }
  Buffer allocate(std::int64_t bytes) override { return host_->allocate(bytes); }
  void read(const void* /*data*/, std::int64_t /*bytes*/) override { script_.events += 'r'; }
  void fill_bytes(void* data, int value, std::int64_t bytes) override { host_->fill_bytes(data, value, bytes); }
  void upload(void* data, const void* source, std::int64_t bytes) override { host_->upload(data, source, bytes); }
  void synchronize() override {}
  bool recover() override { return script_.alive; }

  std::unique_ptr<Sequence> record(std::vector<Call> calls, bool /*as_graph*/) override {
    return std::make_unique<Scripted>(script_, std::move(calls));
  }

 private:
  /// A launch takes a microsecond, and whatever it adds to the clock itself.
  class Scripted final : public Sequence {
   public:
    Scripted(Script& script, std::vector<Call> calls) : script_(script), calls_(std::move(calls)) {}

    Sample run() override {
      script_.now = 1e-6 * static_cast<double>(calls_.size());
      for (const Call& call : calls_) call(nullptr);
      script_.events += std::exchange(script_.running, '-');
      return {script_.now, 1755};
    }

   private:
    Script& script_;
    std::vector<Call> calls_;
  };

  Script& script_;
  std::unique_ptr<Device> host_ = open_host();
  DeviceInfo info_{.name = "scripted", .l2_bytes = 4000, .usable_bytes = 1 << 20, .pin_bytes_per_second = 1e9};
};

class RunnerTest : public testing::Test {
 protected:
  /// Negates 1000 floats in place. A takes 4 us, the reference B 6 us, and the floor's kernel 1 us.
  RunnerTest()
      : op_({.name = "negate",
             .axes = {},
             .problem =
                 [](const Case&) {
                   return Problem{{{"x", OperandKind::kInOut, DType::kFp32, 1, kSize}}, kSize};
                 },
             .make_args = [](const Case&, const OperandSet& set) { return static_cast<float*>(set["x"]); },
             .expect =
                 [this](float* x, Checker& check) {
                   ++sets_checked_;
                   check.compare_output("x", 1, [x](Expected* out, std::int64_t, std::int64_t count, std::int64_t) {
                     std::transform(x, x + count, out, [](float value) { return Expected{-value, 0}; });
                   });
                 },
             .references = {"B"},
             .implementations = {implementation('A', 3e-6), implementation('B', 5e-6)},
             .check_passes = no_check_passes}) {}

  Runner runner(Settings settings = {}) {
    settings.gpu = std::nullopt;
    return {device_, settings, [this](const std::string& warning) { warnings_.push_back(warning); }};
  }

  PlannedRow row(std::size_t implementation, const std::shared_ptr<const Case>& c = nullptr) {
    return {"negate/" + op_.any()->implementations[implementation].name, op_.any(), c ? c : case_, implementation};
  }

  static constexpr std::int64_t kSize = 1000;
  Script script_;
  std::vector<std::string> warnings_;
  std::vector<std::pair<float*, float>> launches_;  ///< Each one's operand, and the first value that it found.
  int sets_checked_ = 0;
  char throwing_ = '-';
  struct {
    int left = 0;
    std::int64_t period = 0;  ///< In launches of A.
    std::int64_t until_next = 0;
  } stalls_;

 private:
  Implementation<float*> implementation(char letter, double extra_seconds) {
    return {.name = std::string(1, letter), .run_on_host = [=, this](float* x) {
              if (letter == throwing_) throw std::runtime_error("broken");
              launches_.emplace_back(x, x[0]);
              if (letter == 'A' && stalls_.left > 0 && stalls_.until_next-- == 0) {
                script_.now += 1;
                stalls_ = {stalls_.left - 1, stalls_.period, stalls_.period - 1};
              }
              script_.running = letter;
              script_.now += extra_seconds;
              std::transform(x, x + kSize, x, std::negate<>());
            }};
  }

  ScriptedDevice device_{script_};
  std::shared_ptr<const Case> case_ = std::make_shared<const Case>();
  Op<float*> op_;
};

TEST_F(RunnerTest, ARoundAlternatesWithTheReferenceBehindClearingReads) {
  Runner run = runner();
  const PlannedRow a = row(0);
  const std::int64_t launches = run.prepare(a);
  Timings timings;
  run.time_round(a, timings);
  script_.events.clear();
  EXPECT_NEAR(run.time_round(a, timings), 4e-6 * static_cast<double>(launches), 1e-9);
  EXPECT_EQ(script_.events, "rArBrBrArArBrBrArArBrBrA");
  EXPECT_EQ(launches, 6 * 504);  // 63 visits of 8 sets take 2 ms.

  const Counters counters = run.counters(a, timings);
  for (const std::string_view name : kCounterNames) EXPECT_TRUE(counters.contains(std::string(name))) << name;
  EXPECT_NEAR(counters.at("speedup"), 1.5, 1e-9);
  EXPECT_NEAR(counters.at("sol"), 0.25, 1e-9);
  EXPECT_NEAR(counters.at("GB/s"), 2, 1e-9);
  EXPECT_NEAR(counters.at("TFLOPs"), 2.5e-4, 1e-12);
  EXPECT_NEAR(counters.at("p50_us"), 4, 1e-9);
  EXPECT_EQ(counters.at("memory_MB"), 0.004);
  EXPECT_EQ(counters.at("sm_mhz"), 1755);
  ASSERT_EQ(warnings_.size(), 1U);
  EXPECT_NE(warnings_[0].find("faster than the peak memory bandwidth"), std::string::npos);
}

TEST_F(RunnerTest, EveryBatchVisitsTheSetsInTurnWithTheirValuesRestored) {
  Runner run = runner();
  const PlannedRow b = row(1);
  const std::int64_t per_batch = run.prepare(b) / 6;
  launches_.clear();
  Timings timings;
  run.time_round(b, timings);
  ASSERT_EQ(std::ssize(launches_), 6 * per_batch);
  EXPECT_EQ(std::set(launches_.begin(), launches_.begin() + 8).size(), 8U);
  EXPECT_EQ(launches_[8], std::pair(launches_[0].first, -launches_[0].second));
  EXPECT_TRUE(std::equal(launches_.begin(), launches_.begin() + per_batch, launches_.begin() + per_batch));
  EXPECT_EQ(run.counters(b, timings).at("speedup"), 1);
}

TEST_F(RunnerTest, ChecksOncePerCaseInAnyOrder) {
  Runner run = runner();
  const auto other = std::make_shared<const Case>();
  const std::vector<PlannedRow> rows = {row(0), row(0, other), row(1), row(1, other), row(0), row(0, other)};
  for (const PlannedRow& each : rows) {
    run.prepare(each);
    EXPECT_EQ(run.failure(each), std::nullopt);
  }
  EXPECT_EQ(sets_checked_, 2 * 2 * 2);  // Cases, implementations, and the first and last set.
}

TEST_F(RunnerTest, AStalledBatchIsTimedAgain) {
  Runner run = runner();
  const PlannedRow a = row(0);
  run.prepare(a);
  stalls_ = {1, 0};
  Timings timings;
  run.time_round(a, timings);
  EXPECT_EQ(timings.own.size(), 6U);
  EXPECT_NEAR(run.counters(a, timings).at("GB/s"), 2, 1e-9);
  EXPECT_EQ(run.counters(a, timings).at("unsteady"), 0);
}

TEST_F(RunnerTest, BatchesThatDisagreeAtEveryTryAreFlagged) {
  Runner run = runner();
  const PlannedRow a = row(0);
  const std::int64_t per_round = run.prepare(a);
  stalls_ = {3, per_round};
  Timings timings;
  run.time_round(a, timings);
  EXPECT_EQ(run.counters(a, timings).at("unsteady"), 1);
}

TEST_F(RunnerTest, LoneLaunchesEachGetAClearingRead) {
  Runner run = runner({.timer = Timer::kSingle});
  const PlannedRow b = row(1);
  const std::int64_t launches = run.prepare(b);
  script_.events.clear();
  Timings timings;
  run.time_round(b, timings);
  EXPECT_EQ(std::ranges::count(script_.events, 'r'), launches);
}

TEST_F(RunnerTest, ABrokenReferenceCostsOnlyTheSpeedup) {
  throwing_ = 'B';
  Runner run = runner();
  const PlannedRow a = row(0);
  Timings timings;
  run.prepare(a);
  run.time_round(a, timings);
  EXPECT_EQ(run.counters(a, timings).at("speedup"), 0);
  EXPECT_EQ(run.failure(row(1)), "broken");
  EXPECT_EQ(warnings_.at(0), "speedup is 0 where the reference fails. negate/B: broken");
}

TEST_F(RunnerTest, ALostDeviceNamesItsCauseOnEveryLaterRow) {
  throwing_ = 'A';
  script_.alive = false;
  Runner run = runner();
  const std::vector<PlannedRow> rows = {row(0), row(1)};
  for (const PlannedRow& each : rows) run.prepare(each);
  EXPECT_EQ(run.failure(rows[0]), "broken");
  EXPECT_EQ(run.failure(rows[1]), "not run: negate/A left the GPU unusable: broken");
}

TEST(Quantile, Interpolates) {
  EXPECT_DOUBLE_EQ(quantile({40, 10, 30, 20}, 0.5), 25);
  EXPECT_DOUBLE_EQ(quantile({40, 10, 30, 20}, 0.9), 37);
  EXPECT_DOUBLE_EQ(quantile({5}, 0.2), 5);
}

}  // namespace
}  // namespace kernelmark::bench
