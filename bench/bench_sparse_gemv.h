// The op of bench_sparse_gemv, for KERNELMARK_REGISTER.
#pragma once

#include "bench/harness/op.h"
#include "kernelmark/sparse_gemv.h"

namespace kernelmark::bench {

Op<SparseGemvArgs>& sparse_gemv_op();

}  // namespace kernelmark::bench
