#pragma once

#include "bench/harness/op.h"
#include "kernelmark/softmax.h"

namespace kernelmark::bench {

/// `backward.y` is `forward.y`.
struct SoftmaxFullArgs {
  SoftmaxArgs forward;
  SoftmaxBwdArgs backward;
};

OpSpec softmax_spec();
OpSpec softmax_bwd_spec();
OpSpec softmax_full_spec();

std::vector<OpSpec> softmax_family();
Ops softmax_ops();

/// For KERNELMARK_REGISTER.
Op<SoftmaxArgs>& softmax_op();
Op<SoftmaxBwdArgs>& softmax_bwd_op();
Op<SoftmaxFullArgs>& softmax_full_op();

}  // namespace kernelmark::bench
