// The op of bench_swiglu, for KERNELMARK_REGISTER.
#pragma once

#include "bench/harness/op.h"
#include "kernelmark/swiglu.h"

namespace kernelmark::bench {

Op<SwigluArgs>& swiglu_op();

}  // namespace kernelmark::bench
