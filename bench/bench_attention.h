#pragma once

#include "bench/harness/op.h"
#include "kernelmark/attention.h"

namespace kernelmark::bench {

enum class AttentionPhase { kDecode, kPrefill };

/// A case's arguments, all but the pointers and the rows of a paged prefill.
AttentionArgs attention_sizes(const Case& c, AttentionPhase phase);

/// y[m, head, n] = x[m, head, k] w[head, n, k]^T, summed in fp32. Strides count elements.
struct BatchedGemmArgs {
  DType dtype = DType::kBf16;
  std::int64_t heads = 0;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;  ///< [m, heads * k]
  std::int64_t x_stride = 0;
  const void* w = nullptr;  ///< [heads * n, k]
  std::int64_t w_stride = 0;
  void* y = nullptr;  ///< [m, heads * n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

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
