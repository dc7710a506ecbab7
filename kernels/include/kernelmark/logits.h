// The two ops on a model's logits: sampling, and cross-entropy with its gradient.
//
// Both work in fp32 on logits of any dtype, width and element-aligned address, and give the same bits for the same
// arguments on the same card. They allocate nothing, never synchronise, need no workspace and can be captured in a
// graph. Strides count elements, and every pointer is on the device. With no rows nothing is launched. A size out of
// range, a short stride and a null or misaligned pointer give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

inline constexpr std::int64_t kMaxSampleCols = 1 << 19;

/// Draws one token from each row of logits, through these filters in turn:
///
///   temperature   p = softmax(logits / temperature). At 0 the first token in rank is taken.
///   top_k         keeps the first k tokens in rank. Off below 1, and from `cols` on.
///   top_p         keeps a token if those before it hold less than top_p of what top_k has kept. Off from 1 on.
///   min_p         keeps a token whose p is at least min_p times the first's. Off at 0.
///
/// Tokens rank by falling logit, and equal ones by rising id. The first is always kept. NaN counts as -inf, and a row
/// that is wholly -inf as one of equal logits, so a token is never outside the vocabulary.
struct SampleArgs {
  DType dtype = DType::kFp32;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* logits = nullptr;
  std::int64_t logits_stride = 0;
  const float* uniform = nullptr;     ///< [rows]: the random numbers, in [0, 1).
  std::int32_t* token_ids = nullptr;  ///< [rows]
  // [rows] each. Null stands for a temperature of 1, or for a filter that is off.
  const float* temperature = nullptr;
  const std::int32_t* top_k = nullptr;
  const float* top_p = nullptr;
  const float* min_p = nullptr;
  LaunchOptions options{};
};

/// Which kept token a random number stands for is not specified. Where top_p cuts a large set, a draw may be rejected,
/// and the next number is then a hash of the row's first.
cudaError_t sample(const SampleArgs& args, cudaStream_t stream);

/// Each row's loss, and its gradient in place of the logits. With z = softcap * tanh(logits / softcap), or else the
/// logits themselves, and s = label_smoothing:
///
///   loss   = log(sum(e^z)) - (1 - s) z[target] - s mean(z)
///   logits = grad_scale * d loss / d logits
///
/// A row whose target is `ignore_index` gets zeros in both. Any other target outside the row, such as one in another
/// rank's shard, matches no column: z[target] is then 0.
struct CrossEntropyArgs {
  DType dtype = DType::kBf16;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  void* logits = nullptr;
  std::int64_t logits_stride = 0;
  const std::int32_t* targets = nullptr;  ///< [rows]
  float* loss = nullptr;                  ///< [rows]
  /// One number, such as 1 / the rows that are not ignored, for the gradient of their mean. Null stands for 1.
  const float* grad_scale = nullptr;
  std::int32_t ignore_index = -100;
  float label_smoothing = 0;
  float softcap = 0;  ///< 0 for none.
  LaunchOptions options{};
};

cudaError_t cross_entropy(const CrossEntropyArgs& args, cudaStream_t stream);

}  // namespace kernelmark
