// The arguments of bench_fp8's ops, for kernels to be written against. The library has none of its own.
//
// A value stands for its FP8 element times an fp32 scale. Strides count elements; scales are dense.
#pragma once

#include <cstdint>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

/// What shares a scale: a matrix, a row, or a block. The last block of a side may be ragged.
enum class Scaling : std::int32_t { kTensor, kRow, kBlock };

/// Activations are scaled in blocks of 1 x 128, and weights in blocks of 128 x 128.
inline constexpr std::int64_t kScaleBlock = 128;

constexpr std::int64_t scale_blocks(std::int64_t size) { return (size + kScaleBlock - 1) / kScaleBlock; }

/// Between the scales of one band of 128 weight rows and the next band's. cuBLASLt wants a multiple of 4.
constexpr std::int64_t weight_scale_stride(std::int64_t k) { return (scale_blocks(k) + 3) / 4 * 4; }

constexpr float largest_value(DType format) { return format == DType::kE4m3 ? 448.0F : 57344.0F; }

/// q = x * (1 / scale) in fp32, rounded to nearest and saturated. A row's or a block's scale is its largest magnitude
/// times (1 / largest_value), and at least 2^-126. NaN stays NaN and counts for no maximum.
struct QuantizeArgs {
  DType dtype = DType::kBf16;
  DType format = DType::kE4m3;
  Scaling scaling = Scaling::kTensor;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  const void* x = nullptr;
  std::int64_t x_stride = 0;
  void* q = nullptr;
  std::int64_t q_stride = 0;
  float* scale = nullptr;  ///< kTensor: [1], and only read. kRow: [rows]. kBlock: [scale_blocks(cols), rows].
  float* amax = nullptr;   ///< kTensor alone: raised to x's largest magnitude, for the next step's scale.
  LaunchOptions options{};
};

/// y = x w^T of the scaled values, summed in fp32.
struct GemmFp8Args {
  DType dtype = DType::kBf16;  ///< Of y.
  Scaling scaling = Scaling::kTensor;
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  const void* x = nullptr;  ///< [m, k] of e4m3.
  std::int64_t x_stride = 0;
  const float* x_scale = nullptr;  ///< As quantize leaves it: [1], [m] or [scale_blocks(k), m].
  const void* w = nullptr;         ///< [n, k] of e4m3.
  std::int64_t w_stride = 0;
  const float* w_scale = nullptr;  ///< [1], [n] or [scale_blocks(n), weight_scale_stride(k)].
  void* y = nullptr;               ///< [m, n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
};

}  // namespace kernelmark
