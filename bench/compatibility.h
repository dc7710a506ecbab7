// What keeps a family that was written against release 0.1 working as it did. New code needs none of this.
#pragma once

#include <string>

#include "bench/fp8/format_error.h"  // Such a family finds kFormatError through op.h.
#include "bench/harness/any_op.h"

namespace kernelmark::bench {

/// Gives each operand of Values::Kind::kSplit or kAngles the generator that now makes those values.
Problem with_generators(Problem problem);

/// For an implementation in an OpDefinition that states no origin: the usual names of baselines make it one.
Origin origin_by_name(const std::string& implementation);

}  // namespace kernelmark::bench
