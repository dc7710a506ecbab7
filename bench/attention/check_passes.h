#pragma once

#include "bench/bench_attention.h"

namespace kernelmark::bench {

/// `sizes` is what attention_sizes() gives for the problem's case.
CheckPasses attention_passes(const AttentionArgs& sizes, const Problem& problem);

}  // namespace kernelmark::bench
