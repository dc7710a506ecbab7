#include "bench/harness/program.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/harness/embedding.h"
#include "bench/harness/google_benchmark.h"
#include "bench/harness/plan/file_claims.h"
#include "bench/harness/plan/overrides.h"
#include "bench/harness/plan/sweep_models.h"
#include "bench/harness/report/context.h"
#include "bench/harness/report/model_description.h"
#include "bench/harness/report/plan_listing.h"
#include "bench/harness/report/progress.h"
#include "bench/harness/report/row_writer.h"
#include "bench/harness/tuning/tuning.h"

namespace kernelmark::bench {
namespace {

volatile std::sig_atomic_t interrupted_by = 0;

/// The first signal ends the run in good order. A second one, for a kernel that hangs, ends it at once.
void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { interrupted_by = signal; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

class Program {
 public:
  Program(std::string executable, const Ops& ops, const std::optional<Embedding>& embedding)
      : executable_(std::move(executable)),
        name_(std::filesystem::path(executable_).filename()),
        ops_(ops),
        is_embedded_(embedding.has_value()),
        embedding_(embedding.value_or(Embedding{})) {}

  int run(const std::vector<std::string>& arguments) {
    const auto fail = [&](const std::exception& error, ExitCode code) {
      say(std::string("error: ") + error.what());
      return code;
    };
    try {
      const int code = run_or_throw(arguments);
      // So that a shell's loop over programs stops too.
      if (interrupted_by != 0) std::raise(interrupted_by);
      return code;
    } catch (const InputError& error) {
      return fail(error, kBadInput);
    } catch (const NoDeviceError& error) {
      return fail(error, kNoGpu);
    } catch (const std::exception& error) {
      return fail(error, kFailed);
    }
  }

 private:
  int run_or_throw(const std::vector<std::string>& arguments) {
    const std::optional<Flags> flags = parse_flags(name_, arguments, ops_);
    if (!flags) return flush_standard_output();
    flags_ = *flags;
    initialize_google_benchmark(executable_, flags_.benchmark);

    std::vector<std::string> warnings;
    suite_ = suite_from_flags(flags_, ops_, warnings);
    std::ranges::copy(embedding_.input_files, std::back_inserter(suite_.input_files));
    refuse_shared_files(flags_, suite_);
    if (flags_.describe) return describe(warnings);
    plan_ = embedding_.plan ? *embedding_.plan
                            : make_plan(suite_, ops_, flags_.benchmark.filter, warnings, flags_.tune.adds_rows());
    embedding_.after_plan();
    plan_.narrow_to(flags_.shard);
    for (const std::string& warning : warnings) say("warning: " + warning);
    Tuning tuning(flags_.tune, [this](const std::string& message) { say(message); });
    return flags_.plan || flags_.benchmark.list_tests ? list(tuning) : measure(tuning);
  }

  void say(const std::string& message) const { std::cerr << name_ + ": " + message + "\n"; }

  int list(const Tuning& tuning) {
    tuning.narrow(plan_);
    report_skips();
    return write([&](std::ostream& out, OutputFormat format) {
      flags_.plan ? print_plan(out, suite_, plan_, format) : print_names(out, plan_, format);
    });
  }

  int describe(std::vector<std::string>& warnings) {
    const BenchmarkFlags& benchmark = flags_.benchmark;
    if (benchmark.format == OutputFormat::kCsv ||
        (!benchmark.out.empty() && benchmark.out_format == OutputFormat::kCsv))
      throw InputError("--describe prints text or JSON, not CSV");
    if (suite_.sweeps.empty()) throw InputError("--describe: this run has no model; give --model");
    std::vector<Skip> skipped;
    const std::vector<ModelReading> readings = SweepModels(warnings, skipped).of(suite_);
    for (const std::string& warning : warnings) say("warning: " + warning);
    for (const Skip& skip : skipped) report(skip);
    return write([&](std::ostream& out, OutputFormat format) { print_descriptions(out, readings, format); });
  }

  /// To standard output, and to --benchmark_out.
  int write(const std::function<void(std::ostream&, OutputFormat)>& print) const {
    const BenchmarkFlags& benchmark = flags_.benchmark;
    if (!benchmark.out.empty()) {
      std::ofstream file(benchmark.out);
      if (file) print(file, benchmark.out_format);
      file.close();
      if (!file) throw std::runtime_error(cannot_write(benchmark.out));
    }
    print(std::cout, benchmark.format);
    return flush_standard_output();
  }

  int measure(Tuning& tuning) {
    const Settings& settings = suite_.settings;
    const std::unique_ptr<Device> device = settings.gpu ? open_gpu(*settings.gpu) : open_host();
    skip_what_cannot_run(plan_, device->info(), settings, flags_.once && !flags_.tune.method);
    tuning.prepare(plan_, device->info());
    Json context = run_context(executable_, device->info(), suite_, plan_);
    context.update(Json::parse(embedding_.context));
    std::cerr << describe_run(device->info(), settings) + "\n";
    if (const auto warning = warn_of_portable_code(device->info())) say("warning: " + *warning);
    report_skips();

    const BenchmarkFlags& benchmark = flags_.benchmark;
    std::optional<Output> file;
    if (!benchmark.out.empty()) file.emplace(benchmark.out, make_format(benchmark.out_format, false), context);
    RowWriter writer(plan_, std::move(file), [&] {
      return Output("", make_format(benchmark.format, benchmark.color.value_or(isatty(STDOUT_FILENO) != 0)), context);
    });
    const std::unique_ptr<Watchdog> watchdog = make_watchdog(writer);
    catch_interrupts();
    tuning.search(plan_, Rig(*device, settings, watchdog.get()), [] { return interrupted_by != 0; });

    writer.open_display();
    Progress progress(std::ssize(plan_.rows) * (flags_.once ? 1 : benchmark.repetitions));
    const auto warn = [&](const std::string& warning) {
      progress.hide();
      say("warning: " + warning);
    };
    const auto on_decline = [&](const Skip& skip) {
      progress.hide();
      report(skip);
      writer.pass_over(skip.name);
      context["skipped"].push_back({{"name", skip.name}, {"reason", skip.reason}});
    };
    Runner runner(*device, settings, warn, {on_decline, embedding_.after_case, embedding_.yardsticks, watchdog.get()});

    const RunHooks hooks{.on_repetition = [&](const PlannedRow& row) { progress.start_step(row.name); },
                         .before_round =
                             [&] {
                               if (interrupted_by != 0) runner.abandon("interrupted");
                               if (writer.has_failed()) runner.abandon("its result would be lost");
                             },
                         .display =
                             [&](const Row& row) {
                               progress.hide();
                               writer.display(row);
                             },
                         .store =
                             [&](const Row& row) {
                               writer.store(row);
                               if (benchmark.format == OutputFormat::kConsole) embedding_.on_console_row(row);
                             }};
    if (flags_.once) {
      launch_each_once(runner, hooks);
    } else {
      run_google_benchmark(plan_, runner, benchmark, hooks);
    }
    progress.hide();

    const bool all_written = finish(writer);
    return report_failures(runner) && all_written ? kAllRight : kFailed;
  }

  /// Null without a limit. A profiler or a sanitizer may make any launch slow, so --once has none by default.
  [[nodiscard]] std::unique_ptr<Watchdog> make_watchdog(RowWriter& writer) const {
    constexpr double kNever = 1e9;
    const double seconds = flags_.case_timeout.value_or(flags_.once ? 0 : kUsualCaseTimeout);
    if (seconds == 0 || seconds > kNever) return nullptr;
    return std::make_unique<Watchdog>(
        std::chrono::duration<double>(seconds), [=, this, &writer](const std::string& row) {
          const std::string error = fmt::format("it hung: no launch ended within --case_timeout ({:g} s)", seconds);
          const std::size_t not_run = writer.write_rest(row, error);
          finish(writer);
          say(fmt::format("failed: {}: {}", row, error));
          say(fmt::format("{} of {} rows not run: nothing can stop a kernel that hangs", not_run, plan_.rows.size()));
          std::_Exit(kFailed);  // Destructors would wait for the kernel.
        });
  }

  void launch_each_once(Runner& runner, const RunHooks& hooks) const {
    for (const PlannedRow& planned : plan_.rows) {
      hooks.on_repetition(planned);
      hooks.before_round();
      Row row{.name = planned.name,
              .origin = to_string(planned.implementation().origin),
              .type = Row::Type::kCheck,
              .index = &planned - plan_.rows.data()};
      row.counters = runner.launch_once(planned);
      if (runner.declined(planned)) continue;
      row.label = runner.label(planned);
      row.error = runner.failure(planned);
      hooks.display(row);
      hooks.store(row);
    }
  }

  [[nodiscard]] std::unique_ptr<Format> make_format(OutputFormat format, bool color) const {
    // Nanoseconds for machines, because Google Benchmark's compare.py rounds to whole units.
    const std::string& chosen = flags_.benchmark.time_unit;
    const TimeUnit unit{!chosen.empty() ? chosen : format == OutputFormat::kConsole ? "us" : "ns"};
    if (format == OutputFormat::kJson) return json_format(unit, /*context_last=*/is_embedded_);
    if (format == OutputFormat::kCsv) return csv_format(unit, own_counters(ops_));
    std::size_t longest = 0;
    for (const PlannedRow& row : plan_.rows) longest = std::max(longest, row.name.size());
    return console_format(unit, longest + (flags_.benchmark.repetitions > 1 ? std::string_view("_stddev").size() : 0),
                          color, reported_errors(ops_));
  }

  void report(const Skip& skip) const { say(fmt::format("skipped {}: {}", skip.name, skip.reason)); }

  void report_skips() const {
    for (const Skip& skip : plan_.skipped) report(skip);
    if (!plan_.rows.empty() || !plan_.skipped.empty()) return;
    const std::string part = plan_.shard.count > 1 ? fmt::format("shard {} of ", plan_.shard.to_string()) : "";
    say(fmt::format("{}the suite {} holds nothing for this program", part, quote(suite_.name)));
  }

  /// Returns whether there were none.
  [[nodiscard]] bool report_failures(const Runner& runner) const {
    std::size_t failed = 0;
    std::size_t not_run = 0;
    for (const PlannedRow& row : plan_.rows) {
      const auto failure = runner.failure(row);
      if (!failure || runner.declined(row)) continue;
      ++(failure->starts_with(kNotRun) ? not_run : failed);
      if (!failure->starts_with(kNotRun)) say(fmt::format("failed: {}: {}", row.name, *failure));
    }
    if (runner.abandoned())
      say(fmt::format("{} of {} rows not run: {}", not_run, plan_.rows.size(), *runner.abandoned()));
    return failed == 0 && !runner.abandoned();
  }

  bool finish(RowWriter& writer) const {
    const std::vector<std::string> failures = writer.finish();
    for (const std::string& failure : failures) say(failure);
    return failures.empty();
  }

  [[nodiscard]] int flush_standard_output() const {
    if (std::cout.flush()) return kAllRight;
    say("cannot write standard output");
    return kFailed;
  }

  std::string executable_;
  std::string name_;
  const Ops& ops_;
  bool is_embedded_;
  Embedding embedding_;
  Flags flags_;
  Suite suite_;
  Plan plan_;
};

}  // namespace

int run_program(int argc, char** argv, const Ops& ops) {
  return Program(argv[0], ops, std::nullopt).run({argv + 1, argv + argc});
}

int run_program(const std::string& executable, const std::vector<std::string>& arguments, const Ops& ops,
                const Embedding& embedding) {
  return Program(executable, ops, embedding).run(arguments);
}

}  // namespace kernelmark::bench
