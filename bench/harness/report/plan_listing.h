#pragma once

#include <ostream>

#include "bench/harness/plan/benchmark_flags.h"
#include "bench/harness/plan/plan.h"

namespace kernelmark::bench {

/// What --plan prints.
void print_plan(std::ostream& out, const Suite& suite, const Plan& plan, OutputFormat format);

/// What --benchmark_list_tests prints, laid out as Google Benchmark does.
void print_names(std::ostream& out, const Plan& plan, OutputFormat format);

}  // namespace kernelmark::bench
