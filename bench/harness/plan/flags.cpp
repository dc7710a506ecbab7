#include "bench/harness/plan/flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "bench/harness/build_info.h"
#include "bench/harness/plan/catalog.h"
#include "bench/model/builtin.h"

namespace kernelmark::bench {
namespace {

std::string help_footer(const Ops& ops) {
  std::string text = "Ops:\n";
  for (const AnyOp* op : ops) {
    std::vector<std::string> implementations;
    for (const AnyImplementation& implementation : op->implementations) implementations.push_back(implementation.name);
    text += fmt::format("  {:<14}{:<23} {}\n", op->name, shape_pattern(op->axes), fmt::join(implementations, ", "));
  }
  text += fmt::format("\nBuilt-in models:\n  {}\n", fmt::join(builtin_names("models"), ", "));
  text += fmt::format("\nBuilt-in suites:\n  {}\n", fmt::join(builtin_names("suites"), ", "));
  text += fmt::format("\nGoogle Benchmark's flags work as usual:\n  {}\n", fmt::join(benchmark_flag_names(), "\n  "));
  return text + "\nExit codes: 0 all right, 1 a case failed or output was lost, 2 bad input, 3 no usable GPU.";
}

void declare(CLI::App& app, Flags& flags) {
  const auto keyed = [&](std::map<std::string, std::string>& values, const std::string& key, const std::string& type,
                         const std::string& help) {
    const auto store = [&values, key](const std::string& text) { values[key] = text; };
    app.add_option_function<std::string>("--" + key, store, help)->type_name(type)->take_last();
  };
  const auto repeated = [&](const std::string& name, std::vector<std::string>& values, const std::string& type,
                            const std::string& help) {
    app.add_option(name, values, help)->type_name(type)->allow_extra_args(false);
  };
  repeated("--model", flags.models, "NAME|PATH", "Built-in model, YAML file, config.json or its folder. Default: all");
  app.add_option("--suite", flags.suite, "Built-in suite or YAML file; flags override it")
      ->type_name("NAME|PATH")
      ->take_last();
  repeated("--case", flags.cases, "[LABEL/]SHAPE", "Explicit shape; without --model it replaces the suite's cases");
  keyed(flags.sweep, "tokens", "LIST", "Token sweep, such as 1,16,4096 or 1..16 or 1024..context:doubling");
  keyed(flags.sweep, "tp", "N", "One rank's shapes under tensor parallelism");
  keyed(flags.sweep, "dtype", "LIST", "Of fp16, bf16, fp32. Default: the model's own; bf16 for --case");
  keyed(flags.sweep, "sparsity", "LIST", "Percentages for sparse ops, such as 50,90 or 0..100. Default: 0,25,50,75,90");
  keyed(flags.settings, "cache", "MODE", "cold (default), warm, or weights: only the weights are cold");
  keyed(flags.settings, "timer", "MODE", "batch (default): a graph; single: lone launches; stream: a plain loop");
  keyed(flags.settings, "power", "MODE", "rested (default), or sustained: warm for 3 s and never rest");
  app.add_flag_function(
         "--pdl", [&flags](std::int64_t on) { flags.settings["pdl"] = on > 0 ? "on" : "off"; },
         "Programmatic dependent launch, where an implementation supports it")
      ->take_last();
  keyed(flags.settings, "device", "N|cpu", "The GPU's number (default 0), or cpu");
  keyed(flags.settings, "seed", "N", "Of the operands' random values. Default: 0");
  const auto set_shard = [&flags](const std::string& text) {
    flags.shard = located("--shard", [&] { return Shard::parse(text); });
  };
  app.add_option_function<std::string>("--shard", set_shard, "Only part i, from 1, of N even parts of the cases")
      ->type_name("i/N")
      ->take_last();
  CLI::Option* plan = app.add_flag("--plan", flags.plan, "List the cases with bytes, FLOPs and memory; needs no GPU");
  app.add_flag("--once", flags.once, "Check, then launch once inside an NVTX range: for ncu and compute-sanitizer")
      ->excludes(plan);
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
  app.set_version_flag("--version", fmt::format("kernelmark {} ({})", kernelmark_version(), git_commit()));
  app.footer(help_footer(ops));
  app.allow_extras();
  app.get_formatter()->column_width(32);
  declare(app, flags);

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
