#pragma once

#include "bench/harness/measure/checker.h"
#include "kernelmark/logits.h"

namespace kernelmark::bench {

/// Each token is one that the filters keep in float64, under some order of ties. In a pass that has Redraws, all the
/// draws also fit the distribution.
void expect_sample(const SampleArgs& args, Checker& check);

void expect_cross_entropy(const CrossEntropyArgs& args, Checker& check);

}  // namespace kernelmark::bench
