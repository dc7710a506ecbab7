// The op of bench_rope, for KERNELMARK_REGISTER.
#pragma once

#include "bench/harness/op.h"
#include "kernelmark/rope.h"

namespace kernelmark::bench {

Op<RopeArgs>& rope_op();

}  // namespace kernelmark::bench
