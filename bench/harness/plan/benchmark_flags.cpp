#include "bench/harness/plan/benchmark_flags.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "bench/model/document.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

/// Hands `use` the flag's last value, if it has one. Only a switch may stand without "=value".
template <class Use>
void read(const std::vector<std::string>& arguments, const std::string& name, const Use& use, bool is_switch = false) {
  const std::string flag = "--" + name;
  const auto given = std::find_if(arguments.rbegin(), arguments.rend(), [&](const std::string& argument) {
    return argument == flag || argument.starts_with(flag + "=");
  });
  if (given != arguments.rend()) {
    if (*given == flag && !is_switch) throw InputError(flag + " needs a value, as in " + flag + "=VALUE");
    located(flag, [&] { use(*given == flag ? "true" : given->substr(flag.size() + 1)); });
    return;
  }
  std::string variable = name;
  std::ranges::transform(name, variable.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  if (const char* value = std::getenv(variable.c_str())) located(variable, [&] { use(value); });
}

OutputFormat parse_format(const std::string& text) {
  return static_cast<OutputFormat>(parse_word("format", text, {"console", "json", "csv"}));
}

/// Google Benchmark also takes a first letter.
bool parse_switch(const std::string& text) {
  const std::string word = lowercase(text);
  return word == "t" || word == "y" || (word != "f" && word != "n" && parse_bool(text));
}

void parse_min_time(std::string text, BenchmarkFlags& flags) {
  const bool iterations = text.ends_with('x');
  if (iterations || text.ends_with('s')) text.pop_back();
  if (iterations) {
    flags.exact_iterations = parse_size(text);
  } else {
    flags.min_seconds = text == "0" || text == "0.0" ? 0 : parse_positive(text);
  }
}

}  // namespace

bool is_benchmark_flag(const std::string& argument) {
  return argument.starts_with("--benchmark_") || argument.starts_with("--v=");
}

BenchmarkFlags parse_benchmark_flags(const std::vector<std::string>& arguments) {
  using Text = const std::string&;
  BenchmarkFlags flags;
  flags.arguments = arguments;
  read(arguments, "benchmark_filter", [&](Text text) { flags.filter = text; });
  read(arguments, "benchmark_format", [&](Text text) { flags.format = parse_format(text); });
  read(arguments, "benchmark_out", [&](Text text) { flags.out = user_path(text).string(); });
  read(arguments, "benchmark_out_format", [&](Text text) { flags.out_format = parse_format(text); });
  read(arguments, "benchmark_repetitions", [&](Text text) { flags.repetitions = parse_size(text); });
  read(arguments, "benchmark_min_time", [&](Text text) { parse_min_time(text, flags); });
  read(arguments, "benchmark_time_unit", [&](Text text) {
    const std::vector<std::string> units = {"ns", "us", "ms", "s"};
    flags.time_unit = units[parse_word("time unit", text, units)];
  });
  const auto set_list_tests = [&](Text text) { flags.list_tests = parse_switch(text); };
  const auto set_color = [&](Text text) {
    if (text != "auto") flags.color = parse_switch(text);
  };
  read(arguments, "benchmark_list_tests", set_list_tests, /*is_switch=*/true);
  read(arguments, "benchmark_color", set_color, /*is_switch=*/true);
  return flags;
}

std::vector<std::string> benchmark_flag_names() {
  std::vector<std::string> names = split(
      "list_tests, filter, min_time, min_warmup_time, repetitions, enable_random_interleaving, report_aggregates_only,"
      "display_aggregates_only, format, out, out_format, color, counters_tabular, context, time_unit",
      ',');
  for (std::string& name : names) name.insert(0, "--benchmark_");
  return names;
}

}  // namespace kernelmark::bench
