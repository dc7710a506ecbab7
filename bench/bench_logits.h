#pragma once

#include "bench/harness/op.h"
#include "kernelmark/logits.h"

namespace kernelmark::bench {

OpSpec sample_spec();
OpSpec cross_entropy_spec();

std::vector<OpSpec> logits_family();
Ops logits_ops();

/// For KERNELMARK_REGISTER.
Op<SampleArgs>& sample_op();
Op<CrossEntropyArgs>& cross_entropy_op();

}  // namespace kernelmark::bench
