#pragma once

#include "bench/harness/measure/checker.h"
#include "kernelmark/fused.h"

namespace kernelmark::bench {

void expect_fused_gemm(const FusedGemmArgs& a, Checker& check);
void expect_rope_cache(const RopeCacheArgs& a, Checker& check);
void expect_qkv(const QkvRopeCacheArgs& a, Checker& check);
void expect_norm_quantize(const AddRmsNormQuantizeArgs& a, Checker& check);

}  // namespace kernelmark::bench
