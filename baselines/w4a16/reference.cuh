// 4-bit weights as their checkpoints define them. kernelmark/w4a16.h has the layouts.
#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/w4a16.h"

namespace kernelmark::baselines {

/// The exact w[n, k] of one matrix.
class W4View {
 public:
  /// Of matrix `index`, where each tensor holds several, one after another.
  __host__ __device__ explicit W4View(const W4Checkpoint& checkpoint, std::int64_t index = 0) : c_(checkpoint) {
    const W4Shape& s = c_.shape;
    c_.qweight += index * (is_fp4() ? s.n : s.format == W4Format::kAwq ? s.k : s.k / 8) * c_.qweight_stride;
    c_.scales =
        static_cast<const std::uint8_t*>(c_.scales) + index * (is_fp4() ? s.n : 2 * s.groups()) * c_.scales_stride;
    if (c_.qzeros != nullptr) c_.qzeros += index * s.groups() * c_.qzeros_stride;
  }

  [[nodiscard]] __host__ __device__ const W4Checkpoint& checkpoint() const { return c_; }

  __host__ __device__ __attribute__((noinline)) double operator()(std::int64_t n, std::int64_t k) const {
    return static_cast<double>(level(n, k)) * scale(n, k);
  }

  /// A value that rounds to that weight: `offset`, from -1 to 1, says how far toward a neighbouring level it lies.
  [[nodiscard]] __host__ __device__ double unrounded(std::int64_t n, std::int64_t k, double offset) const {
    const double own = level(n, k);
    const double outward = fabs(own) + (own * offset > 0 ? 0.25 : -0.25);
    const double step = !is_fp4() ? 1 : outward < 2 ? 0.5 : outward < 4 ? 1 : 2;
    return (own + offset * step / 2) * scale(n, k);
  }

  /// The weight over its scale.
  [[nodiscard]] __host__ __device__ float level(std::int64_t n, std::int64_t k) const {
    if (is_fp4()) {
      const int code = nibble(c_.qweight[n * c_.qweight_stride + k / 8], k % 8);
      const int exponent = code / 2 % 4;
      const float magnitude = static_cast<float>(exponent == 0 ? code % 2 : (2 + code % 2) << (exponent - 1)) / 2;
      return code >= 8 ? -magnitude : magnitude;
    }
    const int code = c_.shape.format == W4Format::kAwq ? column(c_.qweight + k * c_.qweight_stride, n)
                                                       : nibble(c_.qweight[k / 8 * c_.qweight_stride + n], k % 8);
    if (c_.qzeros == nullptr) return static_cast<float>(code - 8);
    const int stored = column(c_.qzeros + group_of(k) * c_.qzeros_stride, n);
    return static_cast<float>(code - (c_.shape.format == W4Format::kGptq ? (stored + 1) % 16 : stored));
  }

  [[nodiscard]] __host__ __device__ float scale(std::int64_t n, std::int64_t k) const {
    if (!is_fp4()) return load(c_.shape.dtype, c_.scales, group_of(k) * c_.scales_stride + n);
    const int e8m0 = static_cast<const std::uint8_t*>(c_.scales)[n * c_.scales_stride + k / kMxfp4Group];
    return e8m0 == 255 ? NAN : ldexpf(1, e8m0 - 127);
  }

 private:
  [[nodiscard]] __host__ __device__ bool is_fp4() const { return c_.shape.format == W4Format::kMxfp4; }

  /// In 32 bits, since a GPU divides in software.
  [[nodiscard]] __host__ __device__ std::int64_t group_of(std::int64_t k) const {
    return static_cast<std::uint32_t>(k) / static_cast<std::uint32_t>(c_.shape.group);
  }

  static __host__ __device__ int nibble(std::uint32_t word, std::int64_t place) {
    return static_cast<int>(word >> 4 * place & 15);
  }

  /// Of a row whose words hold eight columns each.
  [[nodiscard]] __host__ __device__ int column(const std::uint32_t* row, std::int64_t n) const {
    constexpr std::uint32_t kAwqPlaces = 0x73625140;  // A nibble for each column.
    return nibble(row[n / 8], c_.shape.format == W4Format::kAwq ? nibble(kAwqPlaces, n % 8) : n % 8);
  }

  W4Checkpoint c_;
};

}  // namespace kernelmark::baselines
