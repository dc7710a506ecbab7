#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/attention.h"

namespace kernelmark::baselines {

/// The tokens from `first` up to `end`.
struct KeyRange {
  std::int64_t first;
  std::int64_t end;

  constexpr std::int64_t count() const { return end - first; }
  constexpr bool holds(std::int64_t token) const { return first <= token && token < end; }
};

/// The keys or the values of a cache.
struct CacheSide {
  const void* data;
  CacheStrides strides;
  std::int64_t dim;
  const float* scale;  ///< Null unless the cache is FP8.

  constexpr float factor() const { return scale != nullptr ? *scale : 1; }
};

/// Where the queries, keys and values of each sequence lie, and which keys each query sees.
struct Sequences {
  AttentionArgs a;

  constexpr std::int64_t group() const { return a.q_heads / a.kv_heads; }

  constexpr std::int64_t length(std::int64_t sequence) const {
    return a.lengths != nullptr ? a.lengths[sequence] : a.context;
  }

  constexpr std::int64_t most_queries() const { return a.queries > 0 ? a.queries : a.prefill ? a.context : 1; }

  constexpr std::int64_t first_row(std::int64_t sequence) const {
    return a.prefill && a.lengths != nullptr ? a.q_starts[sequence] : sequence * most_queries();
  }

  constexpr std::int64_t queries(std::int64_t sequence) const { return first_row(sequence + 1) - first_row(sequence); }

  /// That a row of q belongs to.
  constexpr std::int64_t sequence_of(std::int64_t row) const {
    std::int64_t low = 0;
    for (std::int64_t high = a.batch; high - low > 1;) {
      const std::int64_t middle = (low + high) / 2;
      (first_row(middle) <= row ? low : high) = middle;
    }
    return low;
  }

  /// What a query sees whose own token is the last before `end`.
  constexpr KeyRange window_before(std::int64_t end) const {
    return {a.window > 0 && end > a.window ? end - a.window : 0, end > 0 ? end : 0};
  }

  constexpr KeyRange visible(std::int64_t sequence, std::int64_t query) const {
    return window_before(length(sequence) - queries(sequence) + query + 1);
  }

  /// The keys that any of a sequence's queries sees.
  constexpr KeyRange live(std::int64_t sequence) const { return {visible(sequence, 0).first, length(sequence)}; }

  /// The same from the sizes alone, for a sequence of `length` with the usual queries.
  constexpr KeyRange live_at(std::int64_t length) const {
    return {window_before(length - most_queries() + 1).first, length};
  }

  constexpr CacheSide keys() const {
    const KvCache& c = a.cache;
    return {c.k, {c.page_stride, c.head_stride, c.slot_stride}, a.dim, c.is_fp8 ? c.k_scale : nullptr};
  }

  constexpr CacheSide values() const {
    const KvCache& c = a.cache;
    return {c.v, c.v_strides.value_or(keys().strides), a.value_dim(), c.is_fp8 ? c.v_scale : nullptr};
  }

  /// Of a token's first element.
  constexpr std::int64_t cache_index(const CacheSide& side, std::int64_t sequence, std::int64_t kv_head,
                                     std::int64_t token) const {
    const KvCache& cache = a.cache;
    const bool paged = cache.page_table != nullptr;
    const std::int64_t page =
        paged ? cache.page_table[sequence * cache.page_table_stride + token / cache.page_size] : sequence;
    const std::int64_t slot = paged ? token % cache.page_size : token;
    return page * side.strides.page + kv_head * side.strides.head + slot * side.strides.slot;
  }

  constexpr DType cache_dtype() const { return a.cache.is_fp8 ? DType::kE4m3 : a.dtype; }
};

}  // namespace kernelmark::baselines
