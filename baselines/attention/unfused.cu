#include "baselines/attention/unfused.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "baselines/attention/sequences.cuh"
#include "baselines/common/elements.cuh"
#include "baselines/common/for_each.cuh"
#include "baselines/softmax/softmax.h"
#include "kernels/common/sizes.h"

namespace kernelmark::baselines {
namespace {

/// Lifts the weights of a long context out of fp16's subnormals. The second product takes it out again.
constexpr float kWeightFactor = 0x1p14F;

constexpr std::int64_t round_up(std::int64_t size, std::int64_t unit) { return detail::ceil_div(size, unit) * unit; }

/// Some queries of some sequences. Its matrices are [sequence, KV head, head of the group, query] by something.
struct Chunk {
  std::int64_t first_sequence;
  std::int64_t sequences;
  std::int64_t first_query;
  std::int64_t queries;
  std::int64_t keys;

  struct Place {
    std::int64_t sequence;
    std::int64_t head;
    std::int64_t query;
  };

  constexpr std::int64_t rows(const AttentionArgs& a) const { return sequences * a.q_heads * queries; }
  constexpr std::int64_t score_stride() const { return round_up(keys, 8); }

  constexpr Place place_of(const AttentionArgs& a, std::int64_t row) const {
    return {first_sequence + row / queries / a.q_heads, row / queries % a.q_heads, first_query + row % queries};
  }
};

Chunk largest_chunk(const AttentionArgs& a, std::int64_t elements) {
  // Short runs of queries skip most of what the causal mask hides.
  const std::int64_t most_queries = a.prefill ? std::min<std::int64_t>(a.context, 512) : 1;
  const std::int64_t queries = std::clamp<std::int64_t>(elements / (a.q_heads * a.context), 1, most_queries);
  const std::int64_t per_sequence = a.context * std::max(a.q_heads * queries, a.kv_heads * a.dim);
  return {0, std::clamp<std::int64_t>(elements / per_sequence, 1, a.batch), 0, queries, a.context};
}

/// The parts of the workspace, as offsets in bytes.
struct Parts {
  Parts(const AttentionArgs& a, const Chunk& largest, DType working)
      : q(take(largest.rows(a) * a.dim * size_of(working))),
        k(take(largest.sequences * a.kv_heads * a.context * a.dim * size_of(working))),
        v(take(largest.sequences * a.kv_heads * a.context * a.dim * size_of(working))),
        scores(take(largest.rows(a) * largest.score_stride() * size_of(DType::kFp32))),
        weights(take(largest.rows(a) * largest.score_stride() * size_of(working))),
        y(take(largest.rows(a) * a.dim * size_of(working))),
        rest(take(std::max(kCublasLtWorkspace, thrust_softmax_workspace(largest.rows(a), a.context)))) {}

  std::int64_t take(std::int64_t bytes) { return std::exchange(end, end + round_up(bytes, 256)); }

  std::int64_t end = 0;
  std::int64_t q, k, v, scores, weights, y, rest;
};

bool can_read_in_place(const AttentionArgs& a, DType working) {
  const KvCache& cache = a.cache;
  const auto is_aligned = [](const void* data) { return reinterpret_cast<std::uintptr_t>(data) % 16 == 0; };
  return working == a.dtype && cache.page_table == nullptr && a.lengths == nullptr &&
         cache.page_stride == a.kv_heads * cache.head_stride && cache.head_stride % 8 == 0 &&
         cache.slot_stride % 8 == 0 && is_aligned(cache.k) && is_aligned(cache.v);
}

/// The chunk's sequences of `cached`, which is k or v, as a batch of matrices. They are copied to `room` if need be.
Product::Matrix<const void> batch_of(const Sequences& s, const Chunk& chunk, const void* cached, DType working,
                                     void* room, Executor executor) {
  const AttentionArgs& a = s.a;
  if (can_read_in_place(a, working)) {
    const std::int64_t skipped = chunk.first_sequence * a.cache.page_stride * size_of(working);
    return {working, static_cast<const std::byte*>(cached) + skipped, a.cache.slot_stride, a.cache.head_stride};
  }
  const std::int64_t rows = chunk.sequences * a.kv_heads * a.context;
  for_each_element(executor, rows, a.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const std::int64_t token = row % s.a.context;
    const std::int64_t head = row / s.a.context % s.a.kv_heads;
    const std::int64_t sequence = chunk.first_sequence + row / s.a.context / s.a.kv_heads;
    const bool exists = token < s.length(sequence);
    store(working, room, row * s.a.dim + i,
          exists ? load(s.a.dtype, cached, s.cache_index(sequence, head, token) + i) : 0);
  });
  return {working, room, a.dim, a.context * a.dim};
}

void gather_queries(const Sequences& s, const Chunk& chunk, DType working, void* out, Executor executor) {
  const Elements q{s.a.dtype, s.a.q, s.a.q_stride};
  for_each_element(executor, chunk.rows(s.a), s.a.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const Chunk::Place at = chunk.place_of(s.a, row);
    const bool exists = at.query < s.queries(at.sequence);
    store(working, out, row * s.a.dim + i, exists ? q(s.first_row(at.sequence) + at.query, at.head * s.a.dim + i) : 0);
  });
}

void scatter_results(const Sequences& s, const Chunk& chunk, DType working, const void* results, Executor executor) {
  for_each_element(executor, chunk.rows(s.a), s.a.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const Chunk::Place at = chunk.place_of(s.a, row);
    if (at.query >= s.queries(at.sequence)) return;
    const std::int64_t index = (s.first_row(at.sequence) + at.query) * s.a.y_stride + at.head * s.a.dim + i;
    store(working, s.a.y, index, load(working, results, row * s.a.dim + i));
  });
}

/// Masks the scores, and leaves their softmax in `weights`.
cudaError_t weigh(const Sequences& s, const Chunk& chunk, float* scores, DType working, void* weights,
                  const LaunchOptions& options, Executor executor) {
  const std::int64_t rows = chunk.rows(s.a);
  const std::int64_t stride = chunk.score_stride();
  if (s.a.prefill || s.a.lengths != nullptr) {
    for_each_element(executor, rows, chunk.keys, [=] __host__ __device__(std::int64_t row, std::int64_t token) {
      const Chunk::Place at = chunk.place_of(s.a, row);
      if (token >= s.visible(at.sequence, at.query)) scores[row * stride + token] = -INFINITY;
    });
  }
  const SoftmaxArgs args{DType::kFp32, rows, chunk.keys, scores, stride, scores, stride, options};
  const cudaError_t status = executor.on_gpu ? softmax(args, executor.stream) : thrust_softmax(args, executor);
  if (status != cudaSuccess) return status;
  for_each_element(executor, rows, chunk.keys, [=] __host__ __device__(std::int64_t row, std::int64_t token) {
    store(working, weights, row * stride + token, scores[row * stride + token] * kWeightFactor);
  });
  return cudaSuccess;
}

}  // namespace

std::int64_t UnfusedAttention::workspace_bytes(const AttentionArgs& a) const {
  if (a.batch == 0 || a.context == 0) return 0;
  return Parts(a, largest_chunk(a, chunk_elements_), working_).end;
}

cudaError_t UnfusedAttention::operator()(const AttentionArgs& a, Executor executor) {
  if (a.batch == 0) return cudaSuccess;
  if (a.context < 1 || std::cmp_less(a.options.workspace_bytes, workspace_bytes(a))) return cudaErrorInvalidValue;
  const Sequences s{a};
  const Chunk largest = largest_chunk(a, chunk_elements_);
  const Parts parts(a, largest, working_);
  auto* const base = static_cast<std::byte*>(a.options.workspace);
  const LaunchOptions options{.workspace = base + parts.rest,
                              .workspace_bytes = static_cast<std::size_t>(parts.end - parts.rest)};
  auto* const scores = reinterpret_cast<float*>(base + parts.scores);
  const std::int64_t most_queries = a.prefill ? a.context : 1;

  for (Chunk chunk = largest; chunk.first_sequence < a.batch; chunk.first_sequence += largest.sequences) {
    chunk.sequences = std::min(largest.sequences, a.batch - chunk.first_sequence);
    const auto k = batch_of(s, chunk, a.cache.k, working_, base + parts.k, executor);
    const auto v = batch_of(s, chunk, a.cache.v, working_, base + parts.v, executor);
    const auto matrices = static_cast<std::int32_t>(chunk.sequences * a.kv_heads);

    for (chunk.first_query = 0; chunk.first_query < most_queries; chunk.first_query += largest.queries) {
      chunk.queries = std::min(largest.queries, most_queries - chunk.first_query);
      chunk.keys = a.prefill ? chunk.first_query + chunk.queries : a.context;
      const std::int64_t m = s.group() * chunk.queries;
      const std::int64_t stride = chunk.score_stride();
      const Product scoring{.m = m,
                            .n = chunk.keys,
                            .k = a.dim,
                            .x = {working_, base + parts.q, a.dim, m * a.dim},
                            .w = k,
                            .y = {DType::kFp32, scores, stride, m * stride},
                            .options = options,
                            .batch = matrices,
                            .factor = a.scale,
                            .alignment = 16};
      const Product mixing{.m = m,
                           .n = a.dim,
                           .k = chunk.keys,
                           .x = {working_, base + parts.weights, stride, m * stride},
                           .w = v,
                           .y = {working_, base + parts.y, a.dim, m * a.dim},
                           .options = options,
                           .w_layout = WeightLayout::kKByN,
                           .batch = matrices,
                           .factor = 1 / kWeightFactor,
                           .alignment = 16};

      gather_queries(s, chunk, working_, base + parts.q, executor);
      cudaError_t status = multiply(scoring, executor);
      if (status == cudaSuccess) status = weigh(s, chunk, scores, working_, base + parts.weights, options, executor);
      if (status == cudaSuccess) status = multiply(mixing, executor);
      if (status != cudaSuccess) return status;
      scatter_results(s, chunk, working_, base + parts.y, executor);
    }
  }
  return cudaSuccess;
}

cudaError_t UnfusedAttention::multiply(const Product& p, Executor executor) {
  Launch<Product>& launch = launches_[{p.m, p.n, p.k, p.batch, static_cast<std::int64_t>(p.w_layout)}];
  if (!launch) {
    const auto variants = product_variants(executor.on_gpu, p);
    if (variants.empty()) return cudaErrorNotSupported;
    launch = variants.front().launch;
  }
  return launch(p, executor.stream);
}

}  // namespace kernelmark::baselines
