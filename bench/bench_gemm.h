#pragma once

#include "bench/harness/op.h"
#include "kernelmark/gemm.h"

namespace kernelmark::bench {

/// For KERNELMARK_REGISTER.
Op<GemmArgs>& gemm_op();

}  // namespace kernelmark::bench
