#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/attention/sequences.cuh"
#include "baselines/common/fp8.cuh"

namespace kernelmark::baselines {

/// Attention in float64, in steps whose results a caller can keep. A query's keys are numbered from the first it sees.
class AttentionReference {
 public:
  /// One head of one row of q.
  struct Query {
    std::int64_t row;
    std::int64_t head;
    std::int64_t sequence;
    std::int64_t kv_head;
    std::int64_t first_token;
    std::int64_t keys;
    double sink;  ///< -inf for none.
  };

  explicit AttentionReference(const AttentionArgs& a)
      : s_{a}, q_{a.dtype, a.q, a.q_stride}, k_(s_.keys()), v_(s_.values()) {}

  /// They are numbered by row, and within it by head.
  __host__ __device__ Query query(std::int64_t number) const {
    const std::int64_t row = number / s_.a.q_heads;
    const std::int64_t head = number % s_.a.q_heads;
    const std::int64_t sequence = s_.sequence_of(row);
    const KeyRange seen = s_.visible(sequence, row - s_.first_row(sequence));
    const double sink = s_.a.sinks != nullptr ? s_.a.sinks[head] : -HUGE_VAL;
    return {row, head, sequence, head / s_.group(), seen.first, seen.count(), sink};
  }

  __host__ __device__ double score(const Query& query, std::int64_t key) const {
    const std::int64_t start = s_.cache_index(k_, query.sequence, query.kv_head, query.first_token + key);
    double sum = 0;
    for (std::int64_t i = 0; i < k_.dim; ++i) sum += q_(query.row, query.head * k_.dim + i) * cached(k_, start + i);
    const double scaled = sum * s_.a.scale;
    const double cap = s_.a.softcap;
    return cap > 0 ? cap * tanh(scaled / cap) : scaled;
  }

  __host__ __device__ static double log_sum_exp(const Query& query, const double* scores) {
    if (query.keys == 0) return query.sink;
    double max = query.sink;
    for (std::int64_t key = 0; key < query.keys; ++key) max = fmax(max, scores[key]);
    double sum = exp(query.sink - max);
    for (std::int64_t key = 0; key < query.keys; ++key) sum += exp(scores[key] - max);
    return max + log(sum);
  }

  /// Over the query's keys from `first` to `end`, as far as they exist.
  __host__ __device__ double output(const Query& query, const double* scores, double log_sum, std::int64_t i,
                                    std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    double sum = 0;
    for (std::int64_t key = first; key < end && key < query.keys; ++key)
      sum += exp(scores[key] - log_sum) * value(query.sequence, query.kv_head, query.first_token + key, i);
    return sum;
  }

  /// Likewise over a sequence's live keys. The weights sum to 1 at most, so this bounds the sum of an output's terms'
  /// magnitudes.
  __host__ __device__ double largest_value(std::int64_t sequence, std::int64_t kv_head, std::int64_t i,
                                           std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    const KeyRange live = s_.live(sequence);
    double largest = 0;
    for (std::int64_t key = first; key < end && key < live.count(); ++key)
      largest = fmax(largest, fabs(value(sequence, kv_head, live.first + key, i)));
    return largest;
  }

 private:
  __host__ __device__ double value(std::int64_t sequence, std::int64_t kv_head, std::int64_t token,
                                   std::int64_t i) const {
    return cached(v_, s_.cache_index(v_, sequence, kv_head, token) + i);
  }

  __host__ __device__ double cached(const CacheSide& side, std::int64_t index) const {
    return stored(s_.cache_dtype(), side.data, index) * side.factor();
  }

  // Not inlined, as MatrixView's.
  __host__ __device__ __attribute__((noinline)) static double stored(DType dtype, const void* data,
                                                                     std::int64_t index) {
    return load_any(dtype, data, index);
  }

  Sequences s_;
  MatrixView q_;
  CacheSide k_;
  CacheSide v_;
};

}  // namespace kernelmark::baselines
