// A run that another program drives, as the Python package does.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/harness/measure/runner.h"
#include "bench/harness/program.h"
#include "bench/harness/report/row.h"

namespace kernelmark::bench {

struct Embedding {
  std::optional<Plan> plan{};            ///< In place of the one that the flags describe.
  std::vector<InputFile> input_files{};  ///< Beside the suite's: no output may overwrite them.
  std::string context = "{}";            ///< A JSON object, whose keys go into the results' context.
  std::map<std::string, Yardstick> yardsticks{};
  std::function<void()> after_plan = [] {};  ///< May throw an InputError.
  std::function<void()> after_case = [] {};  ///< See RunnerOptions.
  /// Every row that --benchmark_out would get, if standard output is the console's table.
  std::function<void(const Row&)> on_console_row = [](const Row&) {};
};

/// As the program's main(). Implementations may throw Declined, so JSON has its context after the rows.
int run_program(const std::string& executable, const std::vector<std::string>& arguments, const Ops& ops,
                const Embedding& embedding);

}  // namespace kernelmark::bench
