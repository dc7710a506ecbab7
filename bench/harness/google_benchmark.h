// The bridge to Google Benchmark, which decides how often and in what order rows run, and takes their statistics. The
// differences between its releases 1.7.1 and 1.9 end here.
#pragma once

#include <functional>
#include <string>

#include "bench/harness/measure/runner.h"
#include "bench/harness/plan/benchmark_flags.h"
#include "bench/harness/report/row.h"

namespace kernelmark::bench {

/// Throws an InputError for a flag that this release refuses.
void initialize_google_benchmark(const std::string& program, const BenchmarkFlags& flags);

struct RunHooks {
  std::function<void(const PlannedRow&)> on_repetition;  ///< As each starts.
  std::function<void()> before_round;
  std::function<void(const Row&)> display;
  std::function<void(const Row&)> store;  ///< Rows for --benchmark_out, which may be more than those displayed.
};

void run_google_benchmark(const Plan& plan, Runner& runner, const BenchmarkFlags& flags, const RunHooks& hooks);

}  // namespace kernelmark::bench
