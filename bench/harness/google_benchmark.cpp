#include "bench/harness/google_benchmark.h"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace kernelmark::bench {
namespace {

/// Before 1.8, the minimum time has no unit, and cannot be a count.
constexpr bool kMinTimeHasUnit = !std::string_view(KERNELMARK_BENCHMARK_VERSION).starts_with("1.7.");

std::string min_time_flag(const BenchmarkFlags& flags) {
  if (flags.exact_iterations == 0) {
    return fmt::format("--benchmark_min_time={}{}", flags.min_seconds, kMinTimeHasUnit ? "s" : "");
  }
  if (!kMinTimeHasUnit) throw InputError("--benchmark_min_time: a count of iterations needs Google Benchmark 1.8");
  return fmt::format("--benchmark_min_time={}x", flags.exact_iterations);
}

/// The coefficient of variation of a counter that is always 0 is 0 / 0.
double finite_or_zero(double value) { return std::isfinite(value) ? value : 0; }

class Reporter final : public benchmark::BenchmarkReporter {
 public:
  Reporter(const Plan& plan, Runner& runner, std::function<void(const Row&)> sink)
      : plan_(plan), runner_(runner), sink_(std::move(sink)), last_failed_(plan.rows.size()) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const auto index = static_cast<std::size_t>(run.family_index);
      const PlannedRow& planned = plan_.rows.at(index);
      // The library reports a row once all its repetitions are done, and says in no other way which is the last.
      runner_.check_after_timing(planned);
      if (runner_.declined(planned)) continue;
      Row row{.name = planned.name,
              .origin = to_string(planned.implementation().origin),
              .index = run.family_index,
              .repetitions = run.repetitions};
      row.error = runner_.failure(planned);
      if (!row.error) {
        sink_(with_figures(std::move(row), run));
      } else if (run.run_type == Run::RT_Iteration || last_failed_ != index) {
        // A row that failed late has no right to its earlier times, nor to statistics over them.
        row.repetition_index = std::max<std::int64_t>(run.repetition_index, 0);
        last_failed_ = index;
        sink_(row);
      }
    }
  }

 private:
  static Row with_figures(Row row, const Run& run) {
    if (run.run_type == Run::RT_Aggregate) {
      row.type = Row::Type::kAggregate;
      row.aggregate = run.aggregate_name;
      row.is_ratio = run.aggregate_unit == benchmark::kPercentage;
    }
    const double per = row.is_ratio ? 1 : static_cast<double>(run.iterations);
    row.repetition_index = run.repetition_index;
    row.iterations = run.iterations;
    row.real_seconds = finite_or_zero(run.real_accumulated_time / per);
    row.cpu_seconds = finite_or_zero(run.cpu_accumulated_time / per);
    row.label = run.report_label;
    for (const auto& [name, counter] : run.counters) row.counters[name] = finite_or_zero(counter.value);
    return row;
  }

  const Plan& plan_;
  Runner& runner_;
  std::function<void(const Row&)> sink_;
  std::size_t last_failed_;
};

void run_row(benchmark::State& state, const PlannedRow& row, Runner& runner, const RunHooks& hooks) {
  hooks.before_round();
  const std::int64_t launches = runner.prepare(row);
  Timings timings;
  // Even a row that has failed runs the loop out: repetitions that differ in their iterations abort the library.
  while (state.KeepRunningBatch(launches)) {
    hooks.before_round();
    state.SetIterationTime(runner.time_round(row, timings));
  }
  if (const auto failure = runner.failure(row)) {
    state.SkipWithError(failure->c_str());
    return;
  }
  for (const auto& [name, value] : runner.counters(row, timings)) state.counters[name] = value;
  state.SetLabel(runner.label(row));
}

}  // namespace

void initialize_google_benchmark(const std::string& program, const BenchmarkFlags& flags) {
  // Later flags win. Selection and output are the harness's own; without some file, the second reporter is refused.
  std::vector<std::string> arguments = {program};
  for (const std::string& argument : flags.arguments) {
    if (!argument.starts_with("--benchmark_min_time=")) arguments.push_back(argument);
  }
  arguments.insert(arguments.end(),
                   {min_time_flag(flags), "--benchmark_filter=.", "--benchmark_list_tests=false",
                    "--benchmark_time_unit=ns", "--benchmark_format=console", "--benchmark_out=/dev/null",
                    "--benchmark_out_format=json", "--benchmark_color=false"});

  // The library keeps the pointer to the program's name.
  static std::vector<std::string> kept;
  kept = std::move(arguments);
  std::vector<char*> argv;
  argv.reserve(kept.size());
  for (std::string& argument : kept) argv.push_back(argument.data());
  int argc = static_cast<int>(argv.size());
  benchmark::Initialize(&argc, argv.data());
  if (argc == 1) return;

  const std::string refused = argv[1];
  const std::string name = refused.substr(0, refused.find('='));
  if (std::ranges::count(benchmark_flag_names(), name) > 0) throw InputError(name + ": bad value in " + quote(refused));
  throw InputError(unknown_name("flag", name, benchmark_flag_names()));
}

void run_google_benchmark(const Plan& plan, Runner& runner, const BenchmarkFlags& flags, const RunHooks& hooks) {
  if (plan.rows.empty()) return;
  for (const PlannedRow& row : plan.rows) {
    // The library enters a row a few more times than it repeats it, to find the iteration count.
    auto entries = std::make_shared<std::int64_t>(0);
    const auto body = [&, entries](benchmark::State& state) {
      if (++*entries <= flags.repetitions) hooks.on_repetition(row);
      run_row(state, row, runner, hooks);
    };
    benchmark::RegisterBenchmark(row.name.c_str(), body)->UseManualTime();
  }
  Reporter display(plan, runner, hooks.display);
  Reporter store(plan, runner, hooks.store);
  benchmark::RunSpecifiedBenchmarks(&display, &store);
  benchmark::ClearRegisteredBenchmarks();
}

}  // namespace kernelmark::bench
