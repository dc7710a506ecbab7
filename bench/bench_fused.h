#pragma once

#include "bench/harness/op.h"
#include "kernelmark/fused.h"

namespace kernelmark::bench {

/// Of a case of fused_gemm.
std::optional<Activation> activation_of(const Case& c);

/// The tokens in a page of rope_cache's caches, which are [page, slot, head, dim].
inline constexpr std::int64_t kRopeCachePage = 16;

OpSpec fused_gemm_spec();
OpSpec rope_cache_spec();
OpSpec qkv_rope_cache_spec();
OpSpec add_rmsnorm_quantize_spec();

std::vector<OpSpec> fused_family();
Ops fused_ops();

/// For KERNELMARK_REGISTER.
Op<FusedGemmArgs>& fused_gemm_op();
Op<RopeCacheArgs>& rope_cache_op();
Op<QkvRopeCacheArgs>& qkv_rope_cache_op();
Op<AddRmsNormQuantizeArgs>& add_rmsnorm_quantize_op();

}  // namespace kernelmark::bench
