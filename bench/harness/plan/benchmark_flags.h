// Google Benchmark's flags. It keeps their values to itself and exits with 0 on some bad ones, so the harness reads and
// checks the ones that concern it, from the command line or from BENCHMARK_* variables as Google Benchmark does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace kernelmark::bench {

enum class OutputFormat { kConsole, kJson, kCsv };

struct BenchmarkFlags {
  std::string filter;
  bool list_tests = false;
  OutputFormat format = OutputFormat::kConsole;
  std::string out;
  OutputFormat out_format = OutputFormat::kJson;
  std::string time_unit;      ///< Empty unless the user chose one.
  std::optional<bool> color;  ///< Nothing: on a terminal.
  std::int64_t repetitions = 1;
  double min_seconds = 0.005;         ///< Of timed launches. A round of batches mostly fills it at the first try.
  std::int64_t exact_iterations = 0;  ///< --benchmark_min_time=100x

  std::vector<std::string> arguments;  ///< Every such flag, as given.
};

bool is_benchmark_flag(const std::string& argument);

BenchmarkFlags parse_benchmark_flags(const std::vector<std::string>& arguments);

/// Those of every supported release, for messages.
std::vector<std::string> benchmark_flag_names();

}  // namespace kernelmark::bench
