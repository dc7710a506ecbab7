#include "bench/harness/plan/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "bench/harness/build_info.h"
#include "bench/harness/plan/catalog.h"
#include "bench/harness/plan/swept_axes.h"
#include "bench/model/builtin.h"
#include "bench/model/document.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

std::string help_footer(const Ops& ops) {
  std::string text = "Ops:\n";
  for (const AnyOp* op : ops) {
    std::vector<std::string> implementations;
    implementations.reserve(op->implementations.size());
    for (const AnyImplementation& implementation : op->implementations) implementations.push_back(implementation.name);
    text += fmt::format("  {:<18}{:<23} {}\n", op->name, shape_pattern(op->axes), fmt::join(implementations, ", "));
  }
  text += fmt::format("\nBuilt-in models:\n  {}\n", fmt::join(builtin_names("models"), ", "));
  text += fmt::format("\nBuilt-in suites:\n  {}\n", fmt::join(builtin_names("suites"), ", "));
  text += fmt::format("\nGoogle Benchmark's flags work as usual:\n  {}\n", fmt::join(benchmark_flag_names(), "\n  "));
  return text + "\nExit codes: 0 all right, 1 a case failed or output was lost, 2 bad input, 3 no usable GPU.";
}

void declare(CLI::App& app, Flags& flags, const Ops& ops) {
  const auto keyed = [&](std::map<std::string, std::string>& values, const std::string& key, const std::string& type,
                         const std::string& help) {
    const auto store = [&values, key](const std::string& text) { values[key] = text; };
    app.add_option_function<std::string>("--" + key, store, help)->type_name(type)->take_last();
  };
  const auto repeated = [&](const std::string& name, std::vector<std::string>& values, const std::string& type,
                            const std::string& help) {
    app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  repeated("--model", flags.models, "NAME|PATH",
           "Built-in model, YAML file, config.json, its folder, or Org/Name in the Hugging Face cache. Default: all");
  app.add_option("--suite", flags.suite, "Built-in suite or YAML file; flags override it")
      ->type_name("NAME|PATH")
      ->take_last();
  repeated("--case", flags.cases, "SHAPE|NAME",
           "Such as m:1,16/n:512/k:256, or a row's name; it replaces the suite's cases");
  keyed(flags.sweep, "tokens", "LIST", "Token sweep, such as 1,16,4096 or 1..16 or 1024..context:doubling");
  keyed(flags.sweep, "batch", "LIST", "Instead: decode steps of so many sequences. With --context alone: 1,16,128");
  keyed(flags.sweep, "context", "LIST", "The keys of each sequence in those. Default: 4096, or the model's if less");
  keyed(flags.sweep, "tp", "N", "One rank's shapes under tensor parallelism");
  keyed(flags.sweep, "dtype", "LIST", "Of fp16, bf16, fp32. Default: the model's own; bf16 for --case");
  for (const Axis& axis : swept_axes(full_catalog(ops))) keyed(flags.sweep, axis.name, "LIST", describe_flag(axis));
  keyed(flags.settings, "cache", "MODE", "cold (default), warm, or weights: only the weights are cold");
  keyed(flags.settings, "timer", "MODE", "batch (default): a graph; single: lone launches; stream: a plain loop");
  keyed(flags.settings, "power", "MODE", "rested (default), or sustained: warm for 3 s and never rest");
  app.add_flag_function(
         "--pdl", [&flags](std::int64_t on) { flags.settings["pdl"] = on > 0 ? "on" : "off"; },
         "Programmatic dependent launch, where an implementation supports it")
      ->take_last();
  keyed(flags.settings, "device", "N|cpu", "The GPU's number (default 0), or cpu");
  keyed(flags.settings, "seed", "N", "Of the operands' random values. Default: 0");
  keyed(flags.settings, "check", "MODE", "default, or full: also with row strides, and on more launches");
  const auto set_timeout = [&flags](const std::string& text) {
    flags.case_timeout = located("--case_timeout", [&] { return trim(text) == "0" ? 0 : parse_positive(text); });
  };
  app.add_option_function<std::string>(
         "--case_timeout", set_timeout,
         fmt::format("A kernel that hangs this long ends the run; 0 for never. Default: {}", kUsualCaseTimeout))
      ->type_name("SECONDS")
      ->take_last();
  const auto set_shard = [&flags](const std::string& text) {
    flags.shard = located("--shard", [&] { return Shard::parse(text); });
  };
  app.add_option_function<std::string>("--shard", set_shard, "Only part i, from 1, of N even parts of the cases")
      ->type_name("i/N")
      ->take_last();
  CLI::Option* plan = app.add_flag("--plan", flags.plan, "List the cases with bytes, FLOPs and memory; needs no GPU");
  CLI::Option* once =
      app.add_flag("--once", flags.once, "Check, then launch once inside an NVTX range: for ncu and compute-sanitizer")
          ->excludes(plan);
  app.add_flag("--describe", flags.describe, "Print how each model was read, and what is not covered; needs no GPU")
      ->excludes(plan, once);
}

void declare_tuning(CLI::App& app, TuneFlags& tune) {
  const auto option = [&](const std::string& name, const std::string& type, const std::string& help,
                          const std::function<void(const std::string&)>& store) {
    const auto with_place = [=](const std::string& text) { located(name, [&] { store(text); }); };
    return app.add_option_function<std::string>(name, with_place, help)->type_name(type)->take_last();
  };
  CLI::Option* method = option(
      "--tune", "METHOD", "Search each case's launch configs: exhaustive, random or surrogate",
      [&](const std::string& text) {
        tune.method = static_cast<SearchMethod>(parse_word("method", text, {"exhaustive", "random", "surrogate"}));
      });
  option("--tune_budget", "N", "Trials for each case, unless the search is exhaustive. Default: 8",
         [&](const std::string& text) { tune.budget = parse_size(text); })
      ->needs(method);
  option("--tune_log", "CSV", "Append every trial to this table, and learn from what it holds",
         [&](const std::string& text) { tune.log = user_path(text); })
      ->needs(method);
  const auto set_priors = [&](const std::vector<std::string>& paths) {
    for (const std::string& path : paths) tune.priors.push_back(user_path(path));
  };
  app.add_option_function<std::vector<std::string>>("--tune_from", set_priors, "Another table to learn from")
      ->type_name("CSV")
      ->allow_extra_args(false)
      ->needs(method);
  option("--tuning", "FILE", "Winners: --tune merges its own into it; alone, they run as the implementation tuned",
         [&](const std::string& text) { tune.file = user_path(text); });
}

[[noreturn]] void refuse_argument(const CLI::App& app, const std::string& argument) {
  std::vector<std::string> valid;
  for (const CLI::Option* option : app.get_options()) valid.push_back(option->get_name());
  for (const std::string& name : benchmark_flag_names()) valid.push_back(name);
  throw InputError(unknown_name("flag", argument.substr(0, argument.find('=')), valid));
}

}  // namespace

std::optional<Flags> parse_flags(const std::string& program, const std::vector<std::string>& arguments,
                                 const Ops& ops) {
  Flags flags;
  CLI::App app("Checks GPU kernels of LLMs on the shapes of real models, and times them.", program);
  app.set_version_flag("--version", version_line());
  app.footer(help_footer(ops));
  app.allow_extras();
  app.get_formatter()->column_width(32);
  declare(app, flags, ops);
  declare_tuning(app, flags.tune);

  std::vector<std::string> for_benchmark;
  std::vector<std::string> own;
  for (const std::string& argument : arguments) (is_benchmark_flag(argument) ? for_benchmark : own).push_back(argument);
  for (const std::string& argument : own) {
    // CLI11 would take the next argument for the value.
    const bool empty_value = argument.starts_with("--") && argument.find('=') == argument.size() - 1;
    if (empty_value) throw InputError(fmt::format("{} needs a value", quote(argument)));
  }
  try {
    std::ranges::reverse(own);
    app.parse(own);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
  flags.benchmark = parse_benchmark_flags(for_benchmark);
  if (!app.remaining().empty()) refuse_argument(app, app.remaining().front());
  return flags;
}

}  // namespace kernelmark::bench
