#pragma once

#include "bench/harness/op.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {

OpSpec quantize_spec();
OpSpec gemm_fp8_spec();

std::vector<OpSpec> fp8_family();
Ops fp8_ops();

/// For KERNELMARK_REGISTER.
Op<QuantizeArgs>& quantize_op();
Op<GemmFp8Args>& gemm_fp8_op();

}  // namespace kernelmark::bench
