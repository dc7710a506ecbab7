#pragma once

#include "bench/harness/op.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {

/// For KERNELMARK_REGISTER.
Op<QuantizeArgs>& quantize_op();
Op<GemmFp8Args>& gemm_fp8_op();

}  // namespace kernelmark::bench
