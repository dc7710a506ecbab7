#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "bench/harness/measure/case_run.h"
#include "bench/harness/measure/counters.h"
#include "bench/harness/measure/floor.h"

namespace kernelmark::bench {

/// Starts the error of a row that never got its turn.
inline constexpr std::string_view kNotRun = "not run: ";

/// What another run has measured of a case.
struct Yardstick {
  double reference_seconds = 0;
  double floor_seconds = 0;
};

struct RunnerOptions {
  std::function<void(const Skip&)> on_decline{};
  std::function<void()> after_case{};  ///< When a case's operands and graphs are gone.
  /// By a row's name without its implementation. Neither the reference nor the floor of such a case is run.
  std::map<std::string, Yardstick> yardsticks{};
  Watchdog* watchdog = nullptr;
};

/// Checks and times rows. Google Benchmark enters a row many times and in any order, so the floor, the choice of
/// variant and the check are done once and remembered, and so is a failure: no member throws for one.
class Runner {
 public:
  using Warn = std::function<void(const std::string&)>;

  Runner(Device& device, const Settings& settings, Warn warn, RunnerOptions options = {});

  /// Readies a row for time_round(), and returns the launches in one round, which never changes.
  std::int64_t prepare(const PlannedRow& row);

  /// Runs six batches, alternating with the reference's, and returns the seconds that its own launches took. A round
  /// whose batches disagree is run again.
  double time_round(const PlannedRow& row, Timings& timings);

  /// After its last round. Only the first call counts.
  void check_after_timing(const PlannedRow& row);

  /// For a row that has not failed.
  Counters counters(const PlannedRow& row, const Timings& timings);

  /// Checks the row and launches it once for a profiler. Returns its error counters, unless it failed.
  Counters launch_once(const PlannedRow& row);

  [[nodiscard]] std::optional<std::string> failure(const PlannedRow& row) const;

  /// Its implementation threw Declined. It counts as failed here, and is reported as skipped.
  [[nodiscard]] bool declined(const PlannedRow& row) const;

  /// What the implementation calls the variant that runs.
  [[nodiscard]] std::string label(const PlannedRow& row) const;

  /// From now on, every row that is entered fails as not run.
  void abandon(const std::string& reason);

  [[nodiscard]] const std::optional<std::string>& abandoned() const { return abandoned_; }

 private:
  using Key = std::tuple<const Case*, std::size_t, bool>;

  static Key key_of(const PlannedRow& row) { return {row.c.get(), row.implementation_index, row.tuned}; }

  struct Outcome {
    std::optional<Verified> verified;
    std::optional<std::string> failure;
    bool declined = false;
    bool checked_after_timing = false;
  };

  /// Runs `action` unless the row has failed; an exception from it fails the row. Returns whether the row stands.
  bool attempt(const PlannedRow& row, const std::function<void()>& action);

  /// Nothing if the row fails.
  std::optional<Timings> run_round(const PlannedRow& row);

  CaseRun& enter(const PlannedRow& row, std::int64_t max_sets = kMaxOperandSets);
  void leave_case();
  [[nodiscard]] const Yardstick* yardstick_of(const PlannedRow& row) const;
  bool make_ready(const PlannedRow& row);
  Outcome& outcome(const PlannedRow& row) { return outcomes_[key_of(row)]; }
  [[nodiscard]] std::optional<PlannedRow> reference_of(const PlannedRow& row);
  void warn_once(const std::string& message);

  Rig rig_;
  Floor floor_;
  Warn warn_;
  RunnerOptions options_;
  std::optional<CaseRun> current_;
  std::map<Key, Outcome> outcomes_;
  std::map<const Case*, double> floor_seconds_;
  std::map<const Case*, std::optional<std::size_t>> references_;  ///< Finding one may ask cuBLASLt.
  const PlannedRow* warmed_ = nullptr;
  std::set<std::string> warned_;
  std::optional<std::string> abandoned_;
};

/// Moves the rows that their implementation declines on this device, or whose operand sets would not fit it, to the
/// plan's skipped ones.
void skip_what_cannot_run(Plan& plan, const DeviceInfo& device, const Settings& settings, bool once);

}  // namespace kernelmark::bench
