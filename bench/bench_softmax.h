// The ops of bench_softmax, for KERNELMARK_REGISTER.
#pragma once

#include "bench/harness/op.h"
#include "kernelmark/softmax.h"

namespace kernelmark::bench {

/// `backward.y` is `forward.y`.
struct SoftmaxFullArgs {
  SoftmaxArgs forward;
  SoftmaxBwdArgs backward;
};

Op<SoftmaxArgs>& softmax_op();

Op<SoftmaxBwdArgs>& softmax_bwd_op();

Op<SoftmaxFullArgs>& softmax_full_op();

}  // namespace kernelmark::bench
