#include "baselines/attention/unfused.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "baselines/attention/sequences.cuh"
#include "baselines/common/for_each.cuh"
#include "baselines/common/fp8.cuh"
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
  KeyRange keys;  ///< Numbered from each sequence's first live one.

  struct Place {
    std::int64_t sequence;
    std::int64_t head;
    std::int64_t query;
  };

  constexpr std::int64_t rows(const AttentionArgs& a) const { return sequences * a.q_heads * queries; }

  /// A head's sink is one more score, after those of the keys.
  constexpr std::int64_t scores(const AttentionArgs& a) const { return keys.count() + (a.sinks != nullptr ? 1 : 0); }
  constexpr std::int64_t score_stride(const AttentionArgs& a) const { return round_up(scores(a), 8); }

  constexpr Place place_of(const AttentionArgs& a, std::int64_t row) const {
    return {first_sequence + row / queries / a.q_heads, row / queries % a.q_heads, first_query + row % queries};
  }
};

constexpr std::int64_t most_live_keys(const Sequences& s) { return s.live_at(s.a.context).count(); }

Chunk largest_chunk(const Sequences& s, std::int64_t elements) {
  const AttentionArgs& a = s.a;
  const std::int64_t keys = most_live_keys(s);
  // Short runs of queries skip most of what the causal mask and a window hide.
  const std::int64_t most_queries = std::min<std::int64_t>(s.most_queries(), 512);
  const std::int64_t queries = std::clamp<std::int64_t>(elements / (a.q_heads * keys), 1, most_queries);
  const std::int64_t per_sequence = keys * std::max(a.q_heads * queries, a.kv_heads * a.dim);
  constexpr std::int64_t kMostMatrices = 65535;  // A batched GEMM may lay them along a grid's z.
  const std::int64_t sequences = std::min(elements / per_sequence, kMostMatrices / a.kv_heads);
  return {0, std::clamp<std::int64_t>(sequences, 1, a.batch), 0, queries, {0, keys}};
}

/// Those that the chunk's queries may see, as far as that is known without the lengths.
KeyRange keys_for(const Sequences& s, const Chunk& chunk) {
  const std::int64_t live = most_live_keys(s);
  const bool is_whole_prefill = s.a.prefill && s.a.queries == 0;
  if ((s.a.lengths != nullptr && !is_whole_prefill) || s.most_queries() > s.a.context) return {0, live};
  const std::int64_t before = live - s.most_queries() + chunk.first_query;
  return {s.window_before(before + 1).first, before + chunk.queries};
}

/// The second product's. The values' scale comes after it, and must not add a rounding.
DType result_dtype(const AttentionArgs& a, DType working) { return a.cache.is_fp8 ? DType::kFp32 : working; }

/// The parts of the workspace, as offsets in bytes.
struct Parts {
  Parts(const AttentionArgs& a, const Chunk& largest, DType working)
      : rows(largest.rows(a)),
        cols(largest.scores(a)),
        cached_rows(largest.sequences * a.kv_heads * largest.keys.count()),
        q(take(rows * a.dim * size_of(working))),
        k(take(cached_rows * a.dim * size_of(working))),
        v(take(cached_rows * a.value_dim() * size_of(working))),
        scores(take(rows * round_up(cols, 8) * size_of(DType::kFp32))),
        weights(take(rows * round_up(cols, 8) * size_of(working))),
        y(take(rows * a.value_dim() * size_of(result_dtype(a, working)))),
        rest(take(std::max(kCublasLtWorkspace, thrust_softmax_workspace(rows, cols)))) {}

  std::int64_t take(std::int64_t bytes) { return std::exchange(end, end + round_up(bytes, 256)); }

  std::int64_t rows, cols, cached_rows;
  std::int64_t end = 0;
  std::int64_t q, k, v, scores, weights, y, rest;
};

bool can_read_in_place(const Sequences& s, const CacheSide& side, DType working) {
  const auto [page, head, slot] = side.strides;
  return working == s.cache_dtype() && s.a.cache.page_table == nullptr && s.a.lengths == nullptr &&
         page == s.a.kv_heads * head && head % 8 == 0 && slot % 8 == 0 &&
         reinterpret_cast<std::uintptr_t>(side.data) % 16 == 0;
}

using Matrices = Product::Matrix<const void>;

Matrices from_element(Matrices matrices, std::int64_t index) {
  matrices.data = static_cast<const std::byte*>(matrices.data) + index * size_of(matrices.dtype);
  return matrices;
}

/// The live keys or values of the chunk's sequences, without their scale. They are copied to `room` if need be.
Matrices batch_of(const Sequences& s, const Chunk& chunk, const CacheSide& side, DType working, void* room,
                  Executor executor) {
  if (can_read_in_place(s, side, working)) {
    return from_element({working, side.data, side.strides.slot, side.strides.head},
                        s.cache_index(side, chunk.first_sequence, 0, s.live_at(s.a.context).first));
  }
  const std::int64_t keys = most_live_keys(s);
  const std::int64_t rows = chunk.sequences * s.a.kv_heads * keys;
  for_each_element(executor, rows, side.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const std::int64_t head = row / keys % s.a.kv_heads;
    const std::int64_t sequence = chunk.first_sequence + row / keys / s.a.kv_heads;
    const KeyRange live = s.live(sequence);
    const std::int64_t token = live.first + row % keys;
    store(working, room, row * side.dim + i,
          token < live.end ? load_any(s.cache_dtype(), side.data, s.cache_index(side, sequence, head, token) + i) : 0);
  });
  return {working, room, side.dim, keys * side.dim};
}

void gather_queries(const Sequences& s, const Chunk& chunk, DType working, void* out, Executor executor) {
  const Elements q{s.a.dtype, s.a.q, s.a.q_stride};
  for_each_element(executor, chunk.rows(s.a), s.a.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const Chunk::Place at = chunk.place_of(s.a, row);
    const bool exists = at.query < s.queries(at.sequence);
    store(working, out, row * s.a.dim + i, exists ? q(s.first_row(at.sequence) + at.query, at.head * s.a.dim + i) : 0);
  });
}

void scatter_results(const Sequences& s, const Chunk& chunk, DType working, const void* data, Executor executor) {
  const CacheSide v = s.values();
  const Elements results{result_dtype(s.a, working), data, v.dim};
  for_each_element(executor, chunk.rows(s.a), v.dim, [=] __host__ __device__(std::int64_t row, std::int64_t i) {
    const Chunk::Place at = chunk.place_of(s.a, row);
    if (at.query >= s.queries(at.sequence)) return;
    const std::int64_t index = (s.first_row(at.sequence) + at.query) * s.a.y_stride + at.head * v.dim + i;
    store(working, s.a.y, index, results(row, i) * v.factor());
  });
}

/// Applies the keys' scale, the softcap and the mask, and appends the sinks.
void finish_scores(const Sequences& s, const Chunk& chunk, float* scores, Executor executor) {
  const AttentionArgs& a = s.a;
  const bool changes_scores = a.cache.is_fp8 || a.softcap > 0;
  if (!changes_scores && !a.prefill && s.most_queries() == 1 && a.lengths == nullptr && a.sinks == nullptr) return;
  const CacheSide k = s.keys();
  const std::int64_t stride = chunk.score_stride(a);
  for_each_element(executor, chunk.rows(a), chunk.scores(a),
                   [=] __host__ __device__(std::int64_t row, std::int64_t col) {
                     const Chunk::Place at = chunk.place_of(s.a, row);
                     const std::int64_t token = s.live(at.sequence).first + chunk.keys.first + col;
                     float& score = scores[row * stride + col];
                     if (col == chunk.keys.count()) {
                       score = s.a.sinks[at.head];
                     } else if (!s.visible(at.sequence, at.query).holds(token)) {
                       score = -INFINITY;
                     } else if (changes_scores) {
                       score *= k.factor();
                       if (s.a.softcap > 0) score = s.a.softcap * tanhf(score / s.a.softcap);
                     }
                   });
}

/// Leaves the softmax of the scores in `weights`.
cudaError_t weigh(const Sequences& s, const Chunk& chunk, float* scores, DType working, void* weights,
                  const LaunchOptions& options, Executor executor) {
  const std::int64_t rows = chunk.rows(s.a);
  const std::int64_t stride = chunk.score_stride(s.a);
  finish_scores(s, chunk, scores, executor);
  const SoftmaxArgs args{DType::kFp32, rows, chunk.scores(s.a), scores, stride, scores, stride, options};
  const cudaError_t status = executor.on_gpu ? softmax(args, executor.stream) : thrust_softmax(args, executor);
  if (status != cudaSuccess) return status;
  for_each_element(executor, rows, chunk.keys.count(), [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    store(working, weights, row * stride + col, scores[row * stride + col] * kWeightFactor);
  });
  return cudaSuccess;
}

}  // namespace

std::int64_t UnfusedAttention::workspace_bytes(const AttentionArgs& a) const {
  if (a.batch == 0 || a.context == 0) return 0;
  return Parts(a, largest_chunk({a}, chunk_elements_), working_).end;
}

cudaError_t UnfusedAttention::operator()(const AttentionArgs& a, Executor executor) {
  if (a.batch == 0) return cudaSuccess;
  if (a.context < 1 || std::cmp_less(a.options.workspace_bytes, workspace_bytes(a))) return cudaErrorInvalidValue;
  const Sequences s{a};
  const Chunk largest = largest_chunk(s, chunk_elements_);
  const Parts parts(a, largest, working_);
  auto* const base = static_cast<std::byte*>(a.options.workspace);
  const LaunchOptions options{.workspace = base + parts.rest,
                              .workspace_bytes = static_cast<std::size_t>(parts.end - parts.rest)};
  auto* const scores = reinterpret_cast<float*>(base + parts.scores);
  const std::int64_t v_dim = a.value_dim();

  for (Chunk chunk = largest; chunk.first_sequence < a.batch; chunk.first_sequence += largest.sequences) {
    chunk.sequences = std::min(largest.sequences, a.batch - chunk.first_sequence);
    const Matrices k = batch_of(s, chunk, s.keys(), working_, base + parts.k, executor);
    const Matrices v = batch_of(s, chunk, s.values(), working_, base + parts.v, executor);
    const auto matrices = static_cast<std::int32_t>(chunk.sequences * a.kv_heads);

    for (chunk.first_query = 0; chunk.first_query < s.most_queries(); chunk.first_query += largest.queries) {
      chunk.queries = std::min(largest.queries, s.most_queries() - chunk.first_query);
      chunk.keys = keys_for(s, chunk);
      const std::int64_t m = s.group() * chunk.queries;
      const std::int64_t stride = chunk.score_stride(a);
      const Product scoring{.m = m,
                            .n = chunk.keys.count(),
                            .k = a.dim,
                            .x = {working_, base + parts.q, a.dim, m * a.dim},
                            .w = from_element(k, chunk.keys.first * k.stride),
                            .y = {DType::kFp32, scores, stride, m * stride},
                            .options = options,
                            .batch = matrices,
                            .factor = a.scale,
                            .alignment = 16};
      const Product mixing{.m = m,
                           .n = v_dim,
                           .k = chunk.keys.count(),
                           .x = {working_, base + parts.weights, stride, m * stride},
                           .w = from_element(v, chunk.keys.first * v.stride),
                           .y = {result_dtype(a, working_), base + parts.y, v_dim, m * v_dim},
                           .options = options,
                           .w_layout = WeightLayout::kKByN,
                           .batch = matrices,
                           .factor = 1 / kWeightFactor,
                           .alignment = 16};

      gather_queries(s, chunk, working_, base + parts.q, executor);
      cudaError_t status = multiply_(scoring, executor);
      if (status == cudaSuccess) status = weigh(s, chunk, scores, working_, base + parts.weights, options, executor);
      if (status == cudaSuccess) status = multiply_(mixing, executor);
      if (status != cudaSuccess) return status;
      scatter_results(s, chunk, working_, base + parts.y, executor);
    }
  }
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
