// The ops of bench_rmsnorm, for KERNELMARK_REGISTER.
#pragma once

#include "bench/harness/op.h"
#include "kernelmark/rmsnorm.h"

namespace kernelmark::bench {

Op<RmsNormArgs>& rmsnorm_op();

Op<AddRmsNormArgs>& add_rmsnorm_op();

Op<RmsNormBwdArgs>& rmsnorm_bwd_op();

}  // namespace kernelmark::bench
