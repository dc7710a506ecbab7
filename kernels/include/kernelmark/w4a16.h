// The GEMM of a linear layer with 4-bit weights and fp16 or bf16 activations (W4A16): GPTQ, AWQ and MXFP4.
//
// repack_w4() turns a checkpoint's tensors into the layout that gemm_w4a16() reads. That layout is private: it may
// change with any release, so repack at each load.
//
// Sums are fp32, in a fixed order. A GPTQ or AWQ weight may be rounded to the dtype once, as in any 16-bit copy. An
// MXFP4 weight is exact unless its scale is below its row's largest by more than 2^126 in bf16, or 2^24 in fp16.
// Nothing here allocates or synchronises, and all can be captured in a graph.
//
// With no outputs nothing is launched. Any other dtype or group, a size that is negative or past 2^30, a k that is no
// positive multiple of 8 (32 for MXFP4), a short stride and a null or misaligned pointer give cudaErrorInvalidValue.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

/// How a checkpoint stores w[n, k]. A word is 32 bits, and its nibbles count from the least significant.
enum class W4Format : std::int32_t {
  /// w = (code - zero) scale. qweight is [k / 8, n] words, each of 8 neighbouring k. qzeros is [groups, n / 8] words,
  /// each of 8 neighbouring n, and holds zero - 1 modulo 16. scales is [groups, n] of the dtype.
  kGptq,
  /// The same, but qzeros holds the zero itself: `checkpoint_format` gptq_v2.
  kGptqV2,
  /// AutoAWQ's GEMM layout. qweight is [k, n / 8] words, and qzeros as in kGptqV2. In both, a word's nibbles are its
  /// columns 0, 2, 4, 6, 1, 3, 5, 7.
  kAwq,
  /// The OCP's microscaling format, as in gpt-oss: w = e2m1 code x 2^(scale - 127), and a scale of 255 is NaN. qweight
  /// is its `blocks`, [n, k / 8] words of 8 neighbouring k. scales is [n, k / 32] bytes, and there are no zeros.
  kMxfp4,
};

inline constexpr std::int64_t kMxfp4Group = 32;

struct W4Shape {
  DType dtype = DType::kBf16;
  W4Format format = W4Format::kGptq;
  std::int64_t n = 0;
  std::int64_t k = 0;
  /// Neighbouring k that share a scale: 32, 64, a multiple of 128, or k or more for all. The last group may be short.
  std::int64_t group = 128;

  [[nodiscard]] constexpr std::int64_t groups() const { return (k + group - 1) / group; }
};

/// Strides count the tensor's own elements. With zeros, and in AWQ, n is a multiple of 8.
struct W4Checkpoint {
  W4Shape shape{};
  const std::uint32_t* qweight = nullptr;
  std::int64_t qweight_stride = 0;
  const void* scales = nullptr;
  std::int64_t scales_stride = 0;
  const std::uint32_t* qzeros = nullptr;  ///< Null: symmetric, each zero being 8.
  std::int64_t qzeros_stride = 0;
  /// GPTQ's `desc_act`: `g_idx` assigns k to groups out of order. It gives cudaErrorNotSupported.
  bool act_order = false;
};

/// 0 for a shape that is not served.
std::size_t packed_w4_bytes(const W4Shape& shape);

struct RepackW4Args {
  W4Checkpoint checkpoint{};
  void* packed = nullptr;  ///< packed_w4_bytes(), from a multiple of 16 bytes on.
  LaunchOptions options{};
};

cudaError_t repack_w4(const RepackW4Args& args, cudaStream_t stream);

struct GemmW4a16Args {
  W4Shape shape{};  ///< As it was repacked.
  std::int64_t m = 0;
  const void* x = nullptr;  ///< [m, k]. Every row starts on a multiple of 16 bytes.
  std::int64_t x_stride = 0;
  const void* w = nullptr;  ///< What repack_w4() wrote: the weights.
  void* y = nullptr;        ///< [m, n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
  const void* bias = nullptr;  ///< [n], or none. Added in fp32, before the rounding.
};

/// y = x w^T + bias
cudaError_t gemm_w4a16(const GemmW4a16Args& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> gemm_w4a16_configs(const GemmW4a16Args& args);

}  // namespace kernelmark
