#include "bench/harness/tuning/tuning.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "bench/harness/tuning/case_tuner.h"
#include "bench/model/text.h"
#include "bench/tune/files.h"

namespace kernelmark::bench {
namespace {

WinnerKey key_of(const PlannedRow& row, const std::string& gpu) {
  std::vector<std::string> axes;
  for (const auto& [axis, value] : row.c->shape) axes.push_back(fmt::format("{}:{}", axis, value));
  const std::string& implementation = row.implementation().name;
  return {gpu, implementation == kOwnImplementation ? row.op->name : row.op->name + "." + implementation,
          to_string(row.c->dtype), fmt::format("{}", fmt::join(axes, "/"))};
}

/// A time means nothing without its dtype and settings, and the table has no columns for them.
Task task_of(const PlannedRow& row, const Settings& settings) {
  const WinnerKey key = key_of(row, "");
  return {key.op,
          fmt::format("{}{}dtype:{}{}", key.shape, key.shape.empty() ? "" : "/", key.dtype, settings.name_suffix()),
          row.implementation().configs(*row.c)};
}

std::set<std::string> gpus_of(const Winners& winners) {
  std::set<std::string> gpus;
  for (const auto& [key, winner] : winners) gpus.insert(key.gpu);
  return gpus;
}

/// They must come back whole from the files.
void require_plain_names(const std::vector<LaunchConfig>& configs, const PlannedRow& row) {
  for (const LaunchConfig& config : configs) located(row.name, [&] { return parse_config(config.to_string()); });
}

}  // namespace

Tuning::Tuning(TuneFlags flags, Say say) : flags_(std::move(flags)), say_(std::move(say)) {
  if (!flags_.file.empty() && (!flags_.method || has_contents(flags_.file))) winners_ = read_winners(flags_.file);
  for (const std::filesystem::path& table : flags_.priors) history_.read_table(table);
  if (!flags_.log.empty() && has_contents(flags_.log)) history_.read_table(flags_.log, /*to_append=*/true);
}

void Tuning::narrow(Plan& plan) const {
  if (flags_.method) return;
  const std::set<std::string> gpus = gpus_of(winners_);
  std::erase_if(plan.rows, [&](const PlannedRow& row) {
    return row.tuned &&
           std::ranges::none_of(gpus, [&](const auto& gpu) { return winners_.contains(key_of(row, gpu)); });
  });
}

void Tuning::prepare(Plan& plan, const DeviceInfo& device) {
  if (!flags_.adds_rows()) return;
  const auto wanted = std::ranges::count(plan.rows, true, &PlannedRow::tuned);
  std::vector<PlannedRow> kept;
  for (PlannedRow& row : plan.rows) {
    if (row.tuned && !flags_.method && !take_from_file(row, device.name, plan.skipped)) continue;
    if (row.tuned && flags_.method) {
      const std::vector<LaunchConfig> configs = row.implementation().configs(*row.c);
      require_plain_names(configs, row);
      if (configs.empty()) {
        plan.skipped.push_back({row.name, "it lists no configs for this case"});
        continue;
      }
      // Where no trial passes, the row runs this one, and so shows the error.
      row.config = std::make_shared<const LaunchConfig>(configs.front());
    }
    kept.push_back(std::move(row));
  }
  plan.rows = std::move(kept);

  const std::set<std::string> gpus = gpus_of(winners_);
  const auto found = std::ranges::count(plan.rows, true, &PlannedRow::tuned);
  if (flags_.method) {
    if (found == 0) say_("warning: --tune: no selected implementation has configs to choose from");
    // So that a bad path shows before the search, not after it.
    if (!flags_.file.empty()) merge_winners(flags_.file, {});
    if (!flags_.log.empty()) append_to_table(flags_.log, {});
  } else if (!gpus.empty() && !gpus.contains(device.name)) {
    say_(fmt::format("warning: {} is for {}, not for {}, and is left unused", flags_.file.string(),
                     fmt::join(gpus, " and "), device.name));
  } else if (found < wanted) {
    say_(fmt::format("{} has a config for {} of {} cases", flags_.file.string(), found, wanted));
  }
}

bool Tuning::take_from_file(PlannedRow& row, const std::string& gpu, std::vector<Skip>& skipped) const {
  const auto entry = winners_.find(key_of(row, gpu));
  if (entry == winners_.end()) return false;
  const Winner& winner = entry->second;
  if (std::ranges::count(row.implementation().configs(*row.c), winner.config) == 0) {
    skipped.push_back({row.name, fmt::format("{}: the config {} no longer exists for this case; tune it again",
                                             winner.place, winner.config.to_string())});
    return false;
  }
  row.config = std::make_shared<const LaunchConfig>(winner.config);
  return true;
}

void Tuning::search(Plan& plan, Rig rig, const std::function<bool()>& interrupted) {
  if (!flags_.method) return;
  std::map<WinnerKey, std::optional<Winner>> searched;  // Models and roles share shapes.
  for (PlannedRow& row : plan.rows) {
    if (!row.tuned || interrupted()) continue;
    const auto [entry, is_new] = searched.try_emplace(key_of(row, rig.device().info().name));
    auto& [key, winner] = *entry;
    if (is_new) winner = search_case(rig, row, interrupted);
    if (winner) row.config = std::make_shared<const LaunchConfig>(winner->config);
    if (winner && is_new && !flags_.file.empty()) merge_winners(flags_.file, {{key, *winner}});
  }
}

std::optional<Winner> Tuning::search_case(Rig& rig, const PlannedRow& row, const std::function<bool()>& interrupted) {
  const auto start = std::chrono::steady_clock::now();
  const Task task = task_of(row, rig.settings());
  const std::size_t count = task.configs.size();
  const bool exhaustive = flags_.method == SearchMethod::kExhaustive || std::cmp_greater_equal(flags_.budget, count);
  const bool guided = flags_.method == SearchMethod::kSurrogate && !exhaustive;
  Search search(count, guided ? surrogate_.forecast(history_.tasks(), task) : nullptr);
  std::mt19937_64 random(std::hash<std::string>()(task.shape) + rig.settings().seed);

  // An earlier winner always gets its trial, so that a short search cannot lose what a long one has found.
  const auto earlier = winners_.find(key_of(row, rig.device().info().name));
  const std::size_t defender = earlier == winners_.end()
                                   ? count
                                   : std::ranges::find(task.configs, earlier->second.config) - task.configs.begin();
  const auto defender_waits = [&] { return defender < count && !search.has_tried(defender); };

  CaseTuner tuner(rig, row, task.configs, [&](const std::string& warning) { say_("warning: " + warning); });
  while (search.trials() < (exhaustive ? count : static_cast<std::size_t>(flags_.budget)) || defender_waits()) {
    if (interrupted()) return std::nullopt;
    const bool in_order = exhaustive || search.trials() == 0;
    const std::size_t candidate = in_order ? search.trials() : defender_waits() ? defender : search.next(random);
    const std::optional<double> time_us = tuner.try_out(candidate);
    search.record(candidate, time_us);
    if (!time_us) continue;
    const Trial trial{task.op, task.shape, task.configs[candidate], *time_us};
    history_.add(trial);
    if (!flags_.log.empty()) append_to_table(flags_.log, {trial});
  }
  if (search.ranking().empty()) return std::nullopt;

  Winner winner = tuner.play_off(search.ranking());
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  const std::string built_in = winner.built_in_us > 0 ? fmt::format("{:.3f}", winner.built_in_us) : "wrong";
  say_(fmt::format("{}/{}: {} takes {:.3f} us (built-in: {}); {} of {} configs tried in {:.2f} s", task.op, task.shape,
                   winner.config.to_string(), winner.time_us, built_in, search.trials(), count, took.count()));
  return winner;
}

}  // namespace kernelmark::bench
