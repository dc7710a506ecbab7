// A decode step's attention layers in float64. The token's own key and value never pass through the cache.
#pragma once

#include "bench/step/reference_rows.cuh"

namespace kernelmark::bench::step_reference {

inline Rows rotate(const Step& s, Rows x, const StepRope& rope, std::int64_t heads, std::int64_t dim) {
  if (rope.rotary == 0) return x;
  const std::int64_t half = rope.rotary / 2;
  const float* cos = static_cast<const float*>(rope.cos_sin.in(s.set)) + (s.layout.context - 1) * rope.rotary;
  const bool neox = !s.layout.model.rope.interleaved;
  return compute(s, heads * dim, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    const std::int64_t d = col % dim;
    if (d >= 2 * half) return x[b][col];
    const std::int64_t angle = neox ? d % half : d / 2;
    const std::int64_t partner = neox ? (d + half) % (2 * half) : d ^ 1;
    return x[b][col] * cos[angle] + x[b][col - d + partner] * cos[half + angle] * (d < partner ? -1 : 1);
  });
}

/// Each head of `first` and then that of `second`.
inline Rows concatenate(const Step& s, std::int64_t heads, Rows first, std::int64_t first_dim, Rows second,
                        std::int64_t second_dim) {
  const std::int64_t dim = first_dim + second_dim;
  return compute(s, heads * dim, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    const std::int64_t head = col / dim;
    const std::int64_t d = col % dim;
    return d < first_dim ? first[b][head * first_dim + d] : second[b][head * second_dim + d - first_dim];
  });
}

/// The earlier tokens' keys or values, and this token's.
struct Side {
  const StepCache& cache;
  Rows own;
  std::int64_t dim;
};

/// [heads, keys] of q k^T * scale, after the softcap.
inline Rows scores_of(const Step& s, Rows q, std::int64_t heads, const Side& k, double scale) {
  const std::int64_t kv_heads = k.cache.heads;
  const std::int64_t keys = k.cache.keys;
  const std::int64_t dim = k.dim;
  const bool fp8 = static_cast<bool>(s.layout.kv_scale);
  const ExpertMatrices stored{k.cache.part.in(s.set), dim, static_cast<const float*>(s.layout.kv_scale.in(s.set))};
  const auto cached =
      baselines::ExpertReference(s.layout.dtype, fp8 ? WeightFormat::kFp8 : WeightFormat::kPlain, stored, 1, dim)
          .scaled_as(baselines::ScaleLayout::of_weights(Scaling::kTensor, dim));
  const Rows own = k.own;
  const double cap = s.layout.model.softcap;
  const std::int64_t group = heads / kv_heads;
  return compute(s, heads * keys, [=] __host__ __device__(std::int64_t b, std::int64_t i) {
    const double* query = q[b] + i / keys * dim;
    const std::int64_t kv_head = i / keys / group;
    double sum = 0;
    if (i % keys < keys - 1) {
      sum = cached.dot(query, 0, (b * kv_heads + kv_head) * keys + i % keys).value;
    } else {
      for (std::int64_t d = 0; d < dim; ++d) sum += query[d] * own[b][kv_head * dim + d];
    }
    return cap > 0 ? cap * tanh(sum * scale / cap) : sum * scale;
  });
}

/// softmax(scores) v. Random scores are far too small to overflow an exponential.
inline Rows attend(const Step& s, Rows scores, std::int64_t heads, const Side& v, const LayerPart& sinks = {}) {
  const std::int64_t kv_heads = v.cache.heads;
  const std::int64_t keys = v.cache.keys;
  const std::int64_t stride = v.cache.dim;
  const std::int64_t dim = v.dim;
  assign(s, scores, [=] __host__ __device__(std::int64_t b, std::int64_t i) { return exp(scores[b][i]); });
  const auto* const sink = static_cast<const float*>(sinks.in(s.set));
  const double* sums = reduce_rows(s.check, s.layout.batch * heads, keys,
                                   [=] __host__ __device__(std::int64_t query, std::int64_t first, std::int64_t end) {
                                     double sum = first == 0 && sink != nullptr ? exp(double{sink[query % heads]}) : 0;
                                     for (std::int64_t key = first; key < end; ++key)
                                       sum += scores.data[query * keys + key];
                                     return sum;
                                   });

  const baselines::MatrixView cache = s.view(v.cache.part);
  const auto* const scale = static_cast<const float*>(s.layout.kv_scale.in(s.set));
  const Rows own = v.own;
  const auto weighted = [=] __host__ __device__(std::int64_t i, std::int64_t first, std::int64_t end) {
    const std::int64_t query = i / dim;
    const std::int64_t b = query / heads;
    const std::int64_t kv_head = query % heads / (heads / kv_heads);
    const double* weights = scores.data + query * keys;
    const std::int64_t start = (b * kv_heads + kv_head) * keys * stride + i % dim;
    double sum = 0;
    for (std::int64_t key = first; key < end && key < keys - 1; ++key)
      sum += weights[key] * baselines::load_any(cache.dtype, cache.data, start + key * stride);
    if (scale != nullptr) sum *= *scale;
    if (end == keys) sum += weights[keys - 1] * own[b][kv_head * dim + i % dim];
    return sum / sums[query];
  };
  const double* y = reduce_rows(s.check, s.layout.batch * heads * dim, keys, weighted);
  return compute(s, heads * dim,
                 [=] __host__ __device__(std::int64_t b, std::int64_t col) { return y[b * heads * dim + col]; });
}

inline Rows forward(const Step& s, const AttentionLayer& l, Rows x) {
  const std::int64_t dim = l.k.dim;
  const std::int64_t kv_heads = l.k.heads;
  const Rows qkv = project(s, l.qkv, x);
  const Rows q = rotate(s, normalize(s, qkv, l.q_norm, dim, l.heads), l.rope, l.heads, dim);
  const Rows k = rotate(s, normalize(s, qkv.from(l.heads * dim), l.k_norm, dim, kv_heads), l.rope, kv_heads, dim);
  const Rows v = normalize(s, qkv.from((l.heads + kv_heads) * dim), l.v_norm, dim, kv_heads);
  const Rows scores = scores_of(s, q, l.heads, {l.k, k, dim}, 1 / std::sqrt(static_cast<double>(dim)));
  const Rows y = attend(s, scores, l.heads, {l.v, v, dim}, l.sinks);
  if (s.layout.model.output_gate) {
    const Rows gate = qkv.from((l.heads + 2 * kv_heads) * dim);
    assign(s, y,
           [=] __host__ __device__(std::int64_t b, std::int64_t col) { return y[b][col] * sigmoid(gate[b][col]); });
  }
  return project(s, l.o, y);
}

inline Rows forward(const Step& s, const LatentLayer& l, Rows x) {
  const auto [q_rank, rank, nope, rope, v_dim] = s.layout.model.latent.value();
  const Rows latents = project(s, l.kv_a, x);
  const Rows q = project(s, l.q, l.q_norm ? normalize(s, latents, l.q_norm, q_rank) : x);
  const Rows queries = concatenate(s, l.heads, project(s, l.q_absorb, q, l.heads), rank,
                                   rotate(s, q.from(l.heads * nope), l.rope, l.heads, rope), rope);
  const Rows latent = normalize(s, latents.from(q_rank), l.kv_norm, rank);
  const Rows key = concatenate(s, 1, latent, rank, rotate(s, latents.from(q_rank + rank), l.rope, 1, rope), rope);
  const Rows scores =
      scores_of(s, queries, l.heads, {l.cache, key, rank + rope}, 1 / std::sqrt(static_cast<double>(nope + rope)));
  return project(s, l.o, project(s, l.v_absorb, attend(s, scores, l.heads, {l.cache, latent, rank}), l.heads));
}

}  // namespace kernelmark::bench::step_reference
