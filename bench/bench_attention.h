#pragma once

#include "bench/harness/op.h"
#include "kernelmark/attention.h"
#include "kernelmark/batched_gemm.h"

namespace kernelmark::bench {

enum class AttentionPhase { kDecode, kPrefill };

/// A case's arguments, all but the pointers and the rows of a paged prefill.
AttentionArgs attention_sizes(const Case& c, AttentionPhase phase);

OpSpec attention_decode_spec();
OpSpec attention_prefill_spec();
OpSpec mla_decode_spec();
OpSpec batched_gemm_spec();

std::vector<OpSpec> attention_family();
Ops attention_ops();

/// For KERNELMARK_REGISTER.
Op<AttentionArgs>& attention_decode_op();
Op<AttentionArgs>& attention_prefill_op();
Op<AttentionArgs>& mla_decode_op();
Op<BatchedGemmArgs>& batched_gemm_op();

}  // namespace kernelmark::bench
