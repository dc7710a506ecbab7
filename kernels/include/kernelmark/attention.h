// The arguments of bench_attention's ops, for kernels to be written against. The library has none of its own.
//
// Strides count elements. Every pointer is to the device, the lengths and the page table too.
#pragma once

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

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
};

/// y = softmax(scale q k^T) v for each head, where query head h reads KV head h / (q_heads / kv_heads).
///
/// In a decode step each sequence has one query, which sees all of it; an empty sequence gives zeros. In a prefill each
/// token is a query, which sees itself and those before it.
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
  const std::int32_t* lengths = nullptr;   ///< [batch]. Null: each is `context`.
  const std::int32_t* q_starts = nullptr;  ///< For a prefill with `lengths`: [batch + 1], their running sum from 0.
  void* y = nullptr;                       ///< As q.
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

}  // namespace kernelmark
