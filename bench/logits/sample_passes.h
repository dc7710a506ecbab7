#pragma once

#include "bench/harness/case.h"
#include "bench/harness/check_pass.h"

namespace kernelmark::bench {

/// In those that have Redraws, all rows are equal.
CheckPasses sample_passes(const Case& c, const Problem& problem);

}  // namespace kernelmark::bench
