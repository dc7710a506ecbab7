#pragma once

#include <string>
#include <vector>

#include "bench/harness/plan/flags.h"
#include "bench/harness/plan/suite.h"

namespace kernelmark::bench {

/// The suite that the flags name, with the other flags applied to it.
Suite suite_from_flags(const Flags& flags, const Ops& ops, std::vector<std::string>& warnings);

}  // namespace kernelmark::bench
