// Rotary position embedding of queries and keys, in one launch.
//
// It works in fp32 and rounds each result once. It allocates nothing, never synchronises, needs no workspace and can be
// captured in a graph.
//
// Strides count elements. Any stride and element-aligned pointer is served; the fast path needs pointers, strides,
// `dim` and the rotated part of a head (in the neox style, each half of it) to be multiples of 16 bytes. With no tokens
// or no heads nothing is launched. These give cudaErrorInvalidValue: a negative size or stride, an odd `rotary` or one
// above `dim`, a null or misaligned pointer, outputs whose strides are shorter than a head, an empty table, an unknown
// dtype or style, 2^31 or more tokens, and 2^30 or more elements in a token.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

/// Which two of a head's dimensions angle i rotates.
enum class RopeStyle : std::int32_t {
  kNeox,         ///< i and i + rotary / 2, as in Hugging Face's Llama and Qwen.
  kInterleaved,  ///< 2i and 2i + 1, as in GPT-J and DeepSeek.
};

/// Of [batch, tokens, heads, dim], whose last dimension is dense. A packed [tokens, heads, dim] needs no `batch`.
struct HeadStrides {
  std::int64_t head = 0;
  std::int64_t token = 0;
  std::int64_t batch = 0;
};

/// The queries, or the keys. They may lie in one buffer, beside the values.
struct RopeHeads {
  std::int64_t heads = 0;  ///< With 0, the rest is not looked at.
  const void* in = nullptr;
  HeadStrides in_strides{};
  void* out = nullptr;  ///< May be `in` itself, with the same strides; no other overlap.
  HeadStrides out_strides{};
};

struct RopeArgs {
  DType dtype = DType::kBf16;
  RopeStyle style = RopeStyle::kNeox;
  std::int64_t batch = 1;
  std::int64_t tokens = 0;  ///< In each sequence of the batch.
  std::int64_t dim = 0;
  std::int64_t rotary =
      0;  ///< The first dimensions, which are turned; 0 for all. In place, the others are not touched.
  RopeHeads q{};
  RopeHeads k{};
  const std::int32_t* positions = nullptr;  ///< [batch, tokens]. One outside the table turns its token into NaN.
  const float* cos_sin = nullptr;           ///< [table_rows, rotary]: each position's cosines, then its sines.
  std::int64_t table_rows = 0;
  LaunchOptions options{};
};

/// (a, b) = (a cos - b sin, b cos + a sin), for each pair of dimensions of each head.
cudaError_t rope(const RopeArgs& args, cudaStream_t stream);

}  // namespace kernelmark
