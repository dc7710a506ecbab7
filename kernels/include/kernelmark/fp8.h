// The two steps of an FP8 linear layer: fp16 or bf16 activations are quantized, and multiplied with quantized weights.
// A value stands for its FP8 element times an fp32 scale. Strides count elements; scales are dense.
//
// Both keep the promises of gemm.h, serve the same sizes and pointers, and refuse the same. Their fast paths need the
// rows of x and w to start and end on multiples of 16 bytes, and those of q on multiples of 8. Cards without FP8
// convert in software.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark {

/// What shares a scale: a matrix, a row, or a block. The last block of a side may be ragged.
enum class Scaling : std::int32_t { kTensor, kRow, kBlock };

/// Activations are scaled in blocks of 1 x 128, and weights in blocks of 128 x 128.
inline constexpr std::int64_t kScaleBlock = 128;

constexpr std::int64_t scale_blocks(std::int64_t size) { return (size + kScaleBlock - 1) / kScaleBlock; }

/// The default row stride of a weight matrix's block scales: a multiple of 4, as cuBLASLt wants it.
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

cudaError_t quantize(const QuantizeArgs& args, cudaStream_t stream);

/// y = x w^T + bias, of the scaled values. The sum of each 128 terms may come from FP8 tensor cores, which keep about
/// 14 bits; those sums are added in fp32. `options.constant_weights` covers `w_scale` too.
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
  const float* w_scale = nullptr;  ///< [1], [n] or [scale_blocks(n), scale_blocks(k)] with `w_scale_stride`.
  void* y = nullptr;               ///< [m, n]
  std::int64_t y_stride = 0;
  LaunchOptions options{};
  const void* bias = nullptr;  ///< [n] of `dtype`, or none. It is not scaled.
  /// kBlock alone: between the rows of `w_scale`. 0 stands for weight_scale_stride(k). For a checkpoint's
  /// `weight_scale_inv` as it is stored, give scale_blocks(k).
  std::int64_t w_scale_stride = 0;
};

cudaError_t gemm_fp8(const GemmFp8Args& args, cudaStream_t stream);

/// For `options.config`: see launch_config.h.
std::vector<LaunchConfig> gemm_fp8_configs(const GemmFp8Args& args);

}  // namespace kernelmark
