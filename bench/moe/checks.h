// What is right for the ops of bench_moe. docs/moe.md explains the tolerances.
#pragma once

#include "bench/harness/measure/checker.h"
#include "kernelmark/moe.h"

namespace kernelmark::bench {

void expect_moe(const MoeArgs& args, Checker& check);
void expect_grouped_gemm(const GroupedGemmArgs& args, Checker& check);
void expect_moe_route(const MoeRouteArgs& args, Checker& check);

}  // namespace kernelmark::bench
