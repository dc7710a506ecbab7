// Multi-head, grouped-query and latent attention over a contiguous or paged cache, in fp16 and bf16.
//
// Scores and sums are fp32, and the softmax's weights are rounded to 16 bits. It gives the same bits for the same
// arguments on the same card, allocates nothing, never synchronises and can be captured in a graph.
//
// Head sizes are multiples of 16, up to 256. A decode step of MLA may have a latent of 512 and a rope part of 64.
//
// Strides count elements. Every pointer is to the device, the lengths and the page table too. Any element-aligned
// pointer is served; the fast paths need all rows to start on multiples of 16 bytes, and Hopper's own kernels a 16-bit
// cache with pages of a multiple of 8 tokens. With no queries nothing is launched. Any other dtype or head size, a size
// that is negative or past 2^30, a short stride, a null or misaligned pointer, a scale that is not positive and finite,
// and too small a workspace give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

struct CacheStrides {
  std::int64_t page = 0;
  std::int64_t head = 0;
  std::int64_t slot = 0;
};

/// Keys and values, each [page, head, slot, dim]. Slots past a sequence's length may hold anything, NaN included.
struct KvCache {
  const void* k = nullptr;
  const void* v = nullptr;
  std::int64_t page_stride = 0;
  std::int64_t head_stride = 0;
  std::int64_t slot_stride = 0;
  std::int64_t page_size = 0;                ///< In tokens.
  const std::int32_t* page_table = nullptr;  ///< [batch, pages]. Null: contiguous, sequence i being page i.
  std::int64_t page_table_stride = 0;
  std::optional<CacheStrides> v_strides{};  ///< Where they are not those above.
  bool is_fp8 = false;                      ///< It holds e4m3, and a key or value is that times its cache's one scale.
  const float* k_scale = nullptr;
  const float* v_scale = nullptr;
};

/// y = softmax(scale q k^T) v for each head, where query head h reads KV head h / (q_heads / kv_heads).
///
/// In a decode step each sequence has one query, which sees all of it; an empty sequence gives zeros. In a prefill each
/// token is a query, which sees itself and those before it.
///
/// The absorbed form of multi-head latent attention (MLA) is the case of one KV head whose values are the first `v_dim`
/// elements of its keys: `cache.v` is `cache.k`.
struct AttentionArgs {
  DType dtype = DType::kBf16;
  bool prefill = false;
  std::int64_t batch = 0;
  std::int64_t context = 0;  ///< No sequence is longer.
  std::int64_t q_heads = 0;
  std::int64_t kv_heads = 0;
  std::int64_t dim = 0;
  float scale = 1;
  std::int64_t q_rows = 0;  ///< The queries of all sequences, one after another.
  const void* q = nullptr;  ///< [q_rows, q_heads * dim]
  std::int64_t q_stride = 0;
  KvCache cache{};
  const std::int32_t* lengths = nullptr;  ///< [batch]. Null: each is `context`.
  const std::int32_t* q_starts =
      nullptr;        ///< For a prefill with `lengths`: [batch + 1], each one's first row of q, and q_rows.
  void* y = nullptr;  ///< [q_rows, q_heads * value_dim()]
  std::int64_t y_stride = 0;
  LaunchOptions options{};

  // Variants, each off at 0.
  std::int64_t v_dim = 0;  ///< The head size of v and y, where it is not `dim`.
  /// Only a sequence's last so many tokens are queries, as in speculative decoding or a chunked prefill; under
  /// `q_starts`, at most so many. The causal mask is aligned at the end, and a query before the first key gives zeros.
  std::int64_t queries = 0;
  std::int64_t window = 0;       ///< A query sees only this many keys, its own included. Expired ones may hold NaN.
  float softcap = 0;             ///< Before the mask, a scaled score s becomes softcap tanh(s / softcap).
  const float* sinks = nullptr;  ///< [q_heads]. Each adds exp(sink) to its head's softmax sum, with no scale or cap.
  /// [q_rows, q_heads]. Receives the natural log of each softmax's sum (LSE), with its sink: -inf if that is empty.
  float* lse = nullptr;

  [[nodiscard]] constexpr std::int64_t value_dim() const { return v_dim > 0 ? v_dim : dim; }
};

/// Scaled scores must stay below 10^8 in magnitude: past that, fp32 cannot tell how far one is from the largest.
cudaError_t attention(const AttentionArgs& args, cudaStream_t stream);

/// Whether attention() serves the dtype and the sizes in `args`, on any card.
bool attention_serves(const AttentionArgs& args);

/// For `options.workspace`, on any card. It may hold anything, and must start on a multiple of 16 bytes. Only the sizes
/// in `args` count; a prefill needs none.
std::size_t attention_workspace_bytes(const AttentionArgs& args);

/// The result of the same queries over some of the keys.
struct AttentionPart {
  const void* y = nullptr;  ///< [rows, heads * dim]. Not read where its LSE is -inf.
  std::int64_t y_stride = 0;
  const float* lse = nullptr;  ///< [rows, heads]
};

/// The result over the keys of both parts, as in cascade attention or context parallelism. Give sinks to one part only.
/// Two empty parts give zeros, and an LSE of -inf.
struct MergeAttentionArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t heads = 0;
  std::int64_t dim = 0;
  std::array<AttentionPart, 2> parts{};
  void* y = nullptr;  ///< May be a part's.
  std::int64_t y_stride = 0;
  float* lse = nullptr;  ///< May be a part's, or null.
  LaunchOptions options{};
};

cudaError_t merge_attention(const MergeAttentionArgs& args, cudaStream_t stream);

}  // namespace kernelmark
