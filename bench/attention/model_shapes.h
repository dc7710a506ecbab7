// The cases that a model's step gives the ops of bench_attention.
#pragma once

#include "bench/bench_attention.h"

namespace kernelmark::bench {

/// Which op's cases are wanted. A prefill of latent attention is an ordinary one, with wider keys than values.
enum class AttentionForm { kDecode, kLatentDecode, kPrefill };

std::vector<LayerShape> attention_shapes(AttentionForm form, const Model& model, std::int64_t tokens);

/// Some batches and contexts, contiguous and paged.
std::vector<LayerShape> usual_attention_shapes(AttentionForm form, const Model& model);

std::vector<LayerShape> batched_gemm_shapes(const Model& model, std::int64_t tokens);

}  // namespace kernelmark::bench
