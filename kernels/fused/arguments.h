// What rope_cache() and qkv_rope_cache() both ask of their arguments.
#pragma once

#include "kernelmark/fused.h"
#include "kernels/common/operands.h"

namespace kernelmark::detail {

inline bool is_valid_output(const RopeCacheHeads& h, std::int64_t rotary) {
  if (h.heads == 0) return true;
  const auto [page, head, slot] = h.out_strides;
  const bool sized = h.heads > 0 && h.heads <= kMaxRopeCacheHeads && h.dim > 0 && h.dim >= rotary &&
                     h.dim <= kMaxRopeCacheDim && page >= 0 && slot >= h.dim && head >= (h.heads > 1 ? h.dim : 0);
  return sized && (h.dim | page | head | slot) % 8 == 0 && h.out != nullptr &&
         lies_on(h.out, h.fp8_scale != nullptr ? 8 : kVectorBytes) && lies_on(h.fp8_scale, sizeof(float));
}

/// All but the heads' inputs and norms.
inline bool has_valid_outputs(const RopeCacheArgs& a) {
  const bool has_angles = is_array(a.positions) && a.cos_sin != nullptr && lies_on(a.cos_sin, kVectorBytes) &&
                          a.table_rows > 0 && a.table_rows <= kMaxSize;
  const bool has_slots = is_array(a.slots) && a.page_size > 0 && a.page_size <= kMaxSize;
  return (a.style == RopeStyle::kNeox || a.style == RopeStyle::kInterleaved) && rope_cache_turns(a.style, a.rotary) &&
         is_valid_output(a.q, a.rotary) && is_valid_output(a.k, a.rotary) && is_valid_output(a.v, 0) &&
         (a.rotary == 0 || has_angles) && (a.k.heads + a.v.heads == 0 || has_slots);
}

}  // namespace kernelmark::detail
