// What a result file says of each model's forward pass, so that a report can name what the results leave out.
#pragma once

#include "bench/harness/plan/plan.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {

/// The context's keys "forward_pass", "pass_parts" and "stored_weights".
Json forward_pass_context(const Plan& plan);

}  // namespace kernelmark::bench
