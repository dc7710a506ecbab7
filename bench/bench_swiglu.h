#pragma once

#include "bench/harness/op.h"
#include "kernelmark/swiglu.h"

namespace kernelmark::bench {

OpSpec swiglu_spec();

std::vector<OpSpec> swiglu_family();
Ops swiglu_ops();

/// For KERNELMARK_REGISTER.
Op<SwigluArgs>& swiglu_op();

}  // namespace kernelmark::bench
