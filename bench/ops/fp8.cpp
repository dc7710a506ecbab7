// The ops of bench_fp8, which are in quantize.cu and gemm_fp8.cpp.
#include "bench/bench_fp8.h"

namespace kernelmark::bench {

Ops fp8_ops() { return {quantize_op().any(), gemm_fp8_op().any()}; }

}  // namespace kernelmark::bench
