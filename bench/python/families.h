#pragma once

#include <string>
#include <utility>
#include <vector>

#include "bench/harness/any_op.h"

namespace kernelmark::python {

/// The ops of each built-in program. Defined in a file that the build generates.
std::vector<std::pair<std::string, bench::Ops>> ops_by_family();

}  // namespace kernelmark::python
