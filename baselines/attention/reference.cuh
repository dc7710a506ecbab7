#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/attention/sequences.cuh"
#include "baselines/common/elements.cuh"

namespace kernelmark::baselines {

/// Attention in float64, in steps whose results a caller can keep.
class AttentionReference {
 public:
  /// One head of one row of q.
  struct Query {
    std::int64_t row;
    std::int64_t head;
    std::int64_t sequence;
    std::int64_t kv_head;
    std::int64_t keys;
  };

  explicit AttentionReference(const AttentionArgs& a)
      : sequences_{a}, q_{a.dtype, a.q, a.q_stride}, k_{a.dtype, a.cache.k, 0}, v_{a.dtype, a.cache.v, 0} {}

  /// They are numbered by row, and within it by head.
  __host__ __device__ Query query(std::int64_t number) const {
    const std::int64_t row = number / sequences_.a.q_heads;
    const std::int64_t head = number % sequences_.a.q_heads;
    const std::int64_t sequence = sequences_.sequence_of(row);
    return {row, head, sequence, head / sequences_.group(),
            sequences_.visible(sequence, row - sequences_.first_row(sequence))};
  }

  __host__ __device__ double score(const Query& query, std::int64_t token) const {
    const std::int64_t dim = sequences_.a.dim;
    const std::int64_t key = sequences_.cache_index(query.sequence, query.kv_head, token);
    double sum = 0;
    for (std::int64_t i = 0; i < dim; ++i) sum += q_(query.row, query.head * dim + i) * k_(0, key + i);
    return sum * sequences_.a.scale;
  }

  __host__ __device__ static double log_sum_exp(const Query& query, const double* scores) {
    double max = -HUGE_VAL;
    for (std::int64_t token = 0; token < query.keys; ++token) max = fmax(max, scores[token]);
    double sum = 0;
    for (std::int64_t token = 0; token < query.keys; ++token) sum += exp(scores[token] - max);
    return max + log(sum);
  }

  // These two cover the keys from `first` to `end`, as far as they exist.

  __host__ __device__ double output(const Query& query, const double* scores, double log_sum, std::int64_t i,
                                    std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    double sum = 0;
    for (std::int64_t token = first; token < end && token < query.keys; ++token)
      sum += exp(scores[token] - log_sum) * value(query.sequence, query.kv_head, token, i);
    return sum;
  }

  /// The weights sum to 1, so this bounds the sum of an output's terms' magnitudes.
  __host__ __device__ double largest_value(std::int64_t sequence, std::int64_t kv_head, std::int64_t i,
                                           std::int64_t first = 0, std::int64_t end = INT64_MAX) const {
    double largest = 0;
    for (std::int64_t token = first; token < end && token < sequences_.length(sequence); ++token)
      largest = fmax(largest, fabs(value(sequence, kv_head, token, i)));
    return largest;
  }

 private:
  __host__ __device__ double value(std::int64_t sequence, std::int64_t kv_head, std::int64_t token,
                                   std::int64_t i) const {
    return v_(0, sequences_.cache_index(sequence, kv_head, token) + i);
  }

  Sequences sequences_;
  MatrixView q_;
  MatrixView k_;
  MatrixView v_;
};

}  // namespace kernelmark::baselines
