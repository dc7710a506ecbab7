#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/attention.h"

namespace kernelmark::baselines {

/// Where the queries, keys and values of each sequence lie.
struct Sequences {
  AttentionArgs a;

  constexpr std::int64_t group() const { return a.q_heads / a.kv_heads; }

  constexpr std::int64_t length(std::int64_t sequence) const {
    return a.lengths != nullptr ? a.lengths[sequence] : a.context;
  }

  constexpr std::int64_t queries(std::int64_t sequence) const { return a.prefill ? length(sequence) : 1; }

  constexpr std::int64_t first_row(std::int64_t sequence) const {
    if (!a.prefill) return sequence;
    return a.lengths != nullptr ? a.q_starts[sequence] : sequence * a.context;
  }

  /// That a row of q belongs to.
  constexpr std::int64_t sequence_of(std::int64_t row) const {
    std::int64_t low = 0;
    for (std::int64_t high = a.batch; high - low > 1;) {
      const std::int64_t middle = (low + high) / 2;
      (first_row(middle) <= row ? low : high) = middle;
    }
    return low;
  }

  /// How many keys a sequence's query sees.
  constexpr std::int64_t visible(std::int64_t sequence, std::int64_t query) const {
    return a.prefill ? query + 1 : length(sequence);
  }

  /// Of a token's first element, in k and in v.
  constexpr std::int64_t cache_index(std::int64_t sequence, std::int64_t kv_head, std::int64_t token) const {
    const KvCache& cache = a.cache;
    const bool paged = cache.page_table != nullptr;
    const std::int64_t page =
        paged ? cache.page_table[sequence * cache.page_table_stride + token / cache.page_size] : sequence;
    const std::int64_t slot = paged ? token % cache.page_size : token;
    return page * cache.page_stride + kv_head * cache.head_stride + slot * cache.slot_stride;
  }
};

}  // namespace kernelmark::baselines
