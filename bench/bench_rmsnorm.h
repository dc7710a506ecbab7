#pragma once

#include "bench/harness/op.h"
#include "kernelmark/rmsnorm.h"

namespace kernelmark::bench {

OpSpec rmsnorm_spec();
OpSpec add_rmsnorm_spec();
OpSpec rmsnorm_bwd_spec();

std::vector<OpSpec> rmsnorm_family();
Ops rmsnorm_ops();

/// For KERNELMARK_REGISTER.
Op<RmsNormArgs>& rmsnorm_op();
Op<AddRmsNormArgs>& add_rmsnorm_op();
Op<RmsNormBwdArgs>& rmsnorm_bwd_op();

}  // namespace kernelmark::bench
