// The operands, bytes and FLOPs of an attention case.
#pragma once

#include "bench/bench_attention.h"

namespace kernelmark::bench {

inline bool is_latent(const Case& c) { return c.find("latent") != nullptr; }

/// The middle of the range that an FP8 cache's k_scale is drawn from.
inline constexpr float kUsualKeyScale = 0.5F;

/// Throws an InputError for a shape that makes no sense.
Problem attention_problem(const Case& c, AttentionPhase phase);

}  // namespace kernelmark::bench
