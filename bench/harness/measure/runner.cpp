#include "bench/harness/measure/runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace kernelmark::bench {
namespace {

/// A-B-B-A three times: the drift of the card's clock weighs on both alike.
constexpr std::string_view kRoundOrder = "ABBAABBAABBA";
constexpr std::int64_t kBatchesPerRound = kRoundOrder.size() / 2;

constexpr int kMostTriesAtARound = 3;

/// The longest batch less the shortest, as a share of the shortest.
double disagreement(const std::vector<Sample>& samples) {
  if (samples.empty()) return 0;
  const auto [least, most] = std::ranges::minmax(samples, {}, &Sample::seconds);
  return most.seconds / least.seconds - 1;
}

/// Whatever includes the host's time varies far more than a graph's.
double usual_disagreement(const Settings& settings) {
  return settings.on_gpu() && settings.timer == Timer::kBatch ? 0.05 : 1;
}

/// Under a profiler or sanitizer every launch is slow, and none is timed.
constexpr std::int64_t kSetsForOnce = 1;

std::int64_t bytes_needed(const AnyOp& op, const Case& c, const DeviceInfo& device, const Settings& settings,
                          bool once) {
  const auto bytes_of = [&](const Problem& problem, std::int64_t max_sets) {
    const std::vector<std::int64_t> workspaces = op.workspaces_for(c, settings.on_gpu());
    return lay_out(problem, workspaces, settings.cache, device.l2_bytes, max_sets).total_bytes;
  };
  const auto padded = settings.check == Check::kFull ? op.padded_operands_for(c, settings.on_gpu()) : std::nullopt;
  return bytes_of(op.all_operands_for(c, settings.on_gpu()), once ? kSetsForOnce : kMaxOperandSets) +
         (padded ? bytes_of(*padded, 1) : 0);
}

}  // namespace

Runner::Runner(Device& device, const Settings& settings, Warn warn, RunnerOptions options)
    : rig_(device, settings, options.watchdog), floor_(rig_), warn_(std::move(warn)), options_(std::move(options)) {}

std::int64_t Runner::prepare(const PlannedRow& row) {
  attempt(row, [&] {
    if (floor_seconds_.contains(row.c.get())) return;
    leave_case();
    const Yardstick* known = yardstick_of(row);
    const double seconds =
        known != nullptr ? known->floor_seconds : floor_.seconds(row.op->problem(*row.c), row.c->dtype);
    floor_seconds_[row.c.get()] = seconds;
  });
  if (make_ready(row)) {
    const auto reference = reference_of(row);
    if (reference && !make_ready(*reference) && !abandoned_) {
      warn_once(fmt::format("speedup is 0 where the reference fails. {}: {}", reference->name, *failure(*reference)));
    }
  }
  attempt(row, [&] {
    if (std::exchange(warmed_, &row) != &row) enter(row).batch(*outcome(row).verified).warm_up();
  });
  const auto& verified = outcome(row).verified;
  return kBatchesPerRound * (verified ? verified->launches : 1);
}

double Runner::time_round(const PlannedRow& row, Timings& timings) {
  const double limit = usual_disagreement(rig_.settings());
  const auto worst = [](const Timings& t) { return std::max(disagreement(t.own), disagreement(t.reference)); };
  std::optional<Timings> best = run_round(row);
  for (int tries = 1; best && worst(*best) > limit && tries < kMostTriesAtARound; ++tries) {
    std::optional<Timings> again = run_round(row);
    if (!again || worst(*again) < worst(*best)) best = std::move(again);
  }
  if (!best) return 0;

  timings.unsteady = timings.unsteady || disagreement(best->own) > limit;
  std::ranges::copy(best->own, std::back_inserter(timings.own));
  if (best->reference.empty()) timings.reference.clear();
  std::ranges::copy(best->reference, std::back_inserter(timings.reference));
  double seconds = 0;
  for (const Sample& sample : best->own) seconds += sample.seconds;
  return seconds * static_cast<double>(outcome(row).verified->launches);
}

std::optional<Timings> Runner::run_round(const PlannedRow& row) {
  const auto run = [&](const PlannedRow& which, std::vector<Sample>& samples) {
    return attempt(which, [&] { samples.push_back(enter(which).batch(*outcome(which).verified).run()); });
  };
  const auto reference = reference_of(row);
  const bool is_reference = reference && key_of(*reference) == key_of(row);
  Timings round;
  for (const char turn : kRoundOrder) {
    if (turn == 'A') {
      if (!run(row, round.own)) return std::nullopt;
    } else if (reference && !is_reference && !run(*reference, round.reference)) {
      round.reference.clear();
    }
  }
  if (is_reference) round.reference = round.own;
  if (const Yardstick* known = yardstick_of(row)) round.reference = {{.seconds = known->reference_seconds}};
  return round;
}

void Runner::check_after_timing(const PlannedRow& row) {
  if (std::exchange(outcome(row).checked_after_timing, true)) return;
  attempt(row, [&] {
    const Verified& verified = *outcome(row).verified;
    enter(row).verify_after_timing(verified, enter(row).batch(verified));
  });
}

Counters Runner::counters(const PlannedRow& row, const Timings& timings) {
  Counters counters = row_counters(row, timings, *outcome(row).verified, floor_seconds_.at(row.c.get()));
  if (timings.unsteady && rig_.settings().on_gpu())
    warn_once(fmt::format("{} is unsteady: its batches still disagree after {} tries", row.name, kMostTriesAtARound));
  const double peak = rig_.device().info().pin_bytes_per_second;
  if (rig_.settings().cache == Cache::kCold && peak > 0 && counters["bytes_per_second"] > peak) {
    warn_once(fmt::format("{} is faster than the peak memory bandwidth ({:.0f} GB/s): a cache served some of its bytes",
                          row.name, peak / 1e9));
  }
  return counters;
}

Counters Runner::launch_once(const PlannedRow& row) {
  Counters counters;
  attempt(row, [&] {
    CaseRun& run = enter(row, kSetsForOnce);
    const Verified& verified = outcome(row).verified.emplace(run.verify(row.implementation_index, row.config));
    run.launch_for_profiler(verified, row.name);
    counters = error_counters(verified);
  });
  return counters;
}

std::optional<std::string> Runner::failure(const PlannedRow& row) const {
  const auto found = outcomes_.find(key_of(row));
  return found == outcomes_.end() ? std::nullopt : found->second.failure;
}

bool Runner::declined(const PlannedRow& row) const {
  const auto found = outcomes_.find(key_of(row));
  return found != outcomes_.end() && found->second.declined;
}

std::string Runner::label(const PlannedRow& row) const {
  const auto found = outcomes_.find(key_of(row));
  return found != outcomes_.end() && found->second.verified ? found->second.verified->launcher.label : "";
}

void Runner::abandon(const std::string& reason) {
  if (!abandoned_) abandoned_ = reason;
}

bool Runner::attempt(const PlannedRow& row, const std::function<void()>& action) {
  std::optional<std::string>& failure = outcome(row).failure;
  if (!failure && abandoned_) failure = std::string(kNotRun) + *abandoned_;
  if (failure) return false;
  const Watchdog::Watch watch = rig_.watch(row.name);
  try {
    action();
    return true;
  } catch (const Declined& reason) {
    failure = reason.what();
    outcome(row).declined = true;
    if (options_.on_decline) options_.on_decline({row.name, *failure});
  } catch (const std::exception& error) {
    failure = error.what();
  }
  leave_case();  // Its operands may be spoilt.
  if (!rig_.device().recover()) abandon(fmt::format("{} left the GPU unusable: {}", row.name, *failure));
  return false;
}

CaseRun& Runner::enter(const PlannedRow& row, std::int64_t max_sets) {
  if (current_ && &current_->get_case() != row.c.get()) leave_case();
  if (!current_) current_.emplace(rig_, *row.op, row.c, max_sets);
  return *current_;
}

void Runner::leave_case() {
  if (!current_) return;
  current_.reset();
  if (options_.after_case) options_.after_case();
}

const Yardstick* Runner::yardstick_of(const PlannedRow& row) const {
  const auto found = options_.yardsticks.find(row.name.substr(0, row.name.rfind('/')));
  return found == options_.yardsticks.end() ? nullptr : &found->second;
}

bool Runner::make_ready(const PlannedRow& row) {
  return attempt(row, [&] {
    if (outcome(row).verified) return;
    Verified verified = enter(row).verify(row.implementation_index, row.config);
    verified.launches = enter(row).choose_launches(verified);
    outcome(row).verified = std::move(verified);
  });
}

std::optional<PlannedRow> Runner::reference_of(const PlannedRow& row) {
  const auto [entry, is_new] = references_.try_emplace(row.c.get());
  auto& index = entry->second;
  if (is_new && row.has_reference && yardstick_of(row) == nullptr)
    index = row.op->reference_for(*row.c, rig_.settings().on_gpu());
  if (!index) return std::nullopt;
  const std::string case_name = row.name.substr(0, row.name.rfind('/') + 1);
  return PlannedRow{case_name + row.op->implementations[*index].name, row.op, row.c, *index};
}

void Runner::warn_once(const std::string& message) {
  if (warned_.insert(message).second) warn_(message);
}

void skip_what_cannot_run(Plan& plan, const DeviceInfo& device, const Settings& settings, bool once) {
  std::map<std::shared_ptr<const Case>, std::shared_ptr<const Case>> replaced;
  std::set<std::string> names;
  const auto fits = [&](const AnyOp& op, const Case& c) {
    return bytes_needed(op, c, device, settings, once) <= device.usable_bytes;
  };
  for (PlannedRow& row : plan.rows) {
    if (!row.op->smaller) continue;
    const auto [entry, is_new] = replaced.try_emplace(row.c, row.c);
    for (std::optional<Case> c = *row.c; is_new && c; c = row.op->smaller(*c)) {
      if (!fits(*row.op, *c)) continue;
      entry->second = std::make_shared<const Case>(*c);
      break;
    }
    row.name.replace(row.op->name.size() + 1, row.c->name().size(), entry->second->name());
    row.c = entry->second;
  }

  std::erase_if(plan.rows, [&](const PlannedRow& row) {
    if (!names.insert(row.name).second) return true;  // Two cases have shrunk to the same.
    if (const Refusal refusal = row.implementation().refusal_at_run_time(*row.c, settings.on_gpu())) {
      plan.skipped.push_back({row.name, *refusal});
      return true;
    }
    const std::int64_t bytes = bytes_needed(*row.op, *row.c, device, settings, once);
    if (bytes <= device.usable_bytes) return false;
    plan.skipped.push_back(
        {row.name,
         fmt::format("too large: its operand sets take {:.1f} GB, and {} has {:.1f} GB to spare",
                     static_cast<double>(bytes) / 1e9, device.name, static_cast<double>(device.usable_bytes) / 1e9)});
    return true;
  });
}

}  // namespace kernelmark::bench
