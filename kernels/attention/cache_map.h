// The KV cache as Hopper's TMA sees it: a stack of pages of a stack of heads, each [slot, dim].
#pragma once

#include <numeric>

#include "kernels/attention/params.h"
#include "kernels/common/tensor_map.h"

namespace kernelmark::detail {

/// Columns in a box, and in a panel of shared memory: the 128 bytes of the swizzle.
inline constexpr int kPanelCols = 64;

/// Keys in one box: a whole step's, or so few that a box lies within a page.
inline int box_keys(const AttentionArgs& a, int step_keys) {
  return a.cache.page_table != nullptr ? static_cast<int>(std::gcd(a.cache.page_size, step_keys)) : step_keys;
}

inline bool tma_reaches_cache(const AttentionArgs& a) {
  constexpr int kSwizzleRows = 8;
  return attention_params(a).aligned && !a.cache.is_fp8 && a.context > 0 && box_keys(a, kSwizzleRows) == kSwizzleRows;
}

/// Columns past the head size arrive as zeros, so one kernel serves all smaller heads.
inline cudaError_t make_cache_map(CUtensorMap& map, const CacheSide& side, const AttentionArgs& a, int step_keys) {
  // Only the page table knows how many pages there are.
  const bool paged = a.cache.page_table != nullptr;
  return make_tensor_map(
      map, {side.data, paged ? a.cache.page_size : a.context, side.dim, side.slot_bytes / 2}, box_keys(a, step_keys),
      kPanelCols,
      {{a.kv_heads, side.head_stride}, {paged ? INT32_MAX : a.batch, static_cast<std::int64_t>(side.page_bytes / 2)}});
}

}  // namespace kernelmark::detail
