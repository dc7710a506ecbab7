// The parts of a MoE layer in float64.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "baselines/common/fp8.cuh"
#include "baselines/matmul/scales.cuh"
#include "baselines/w4a16/reference.cuh"
#include "kernelmark/moe.h"

namespace kernelmark::baselines {

__host__ __device__ inline double activate(Activation activation, double gate, double up) {
  if (activation == Activation::kSwiglu) return gate / (1 + exp(-gate)) * up;
  if (activation == Activation::kGeglu) {
    const double z = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (gate + 0.044715 * gate * gate * gate);
    return gate * (1 + tanh(z)) / 2 * up;
  }
  const double g = gate > 7 ? 7 : gate;
  return g / (1 + exp(-1.702 * g)) * ((up > 7 ? 7 : up < -7 ? -7 : up) + 1);
}

/// A sum, and that of the squares of its terms.
struct Dot {
  double value;
  double squares;

  __host__ __device__ void add(const Dot& other, double factor) {
    value += factor * other.value;
    squares += factor * factor * other.squares;
  }
};

/// The experts' [n, k] matrices.
class ExpertReference {
 public:
  /// 4-bit weights are read from `checkpoint`, whose tensors hold one expert after another.
  ExpertReference(DType dtype, WeightFormat format, const ExpertMatrices& w, std::int64_t n, std::int64_t k,
                  const W4Checkpoint& checkpoint = {})
      : dtype_(dtype), is_fp8_(format == WeightFormat::kFp8), w_(w), n_(n), k_(k), checkpoint_(checkpoint) {}

  /// For one FP8 matrix whose scales do not lie as an expert's.
  [[nodiscard]] ExpertReference scaled_as(ScaleLayout layout) const {
    ExpertReference other = *this;
    other.scales_ = layout;
    return other;
  }

  /// Of `x` with one row of one expert, plus its bias.
  __host__ __device__ __attribute__((noinline)) Dot dot(const double* x, std::int64_t expert, std::int64_t row) const {
    Dot sum = checkpoint_.qweight != nullptr ? in_4_bits(x, W4View(checkpoint_, expert), row)
                                             : in_8_or_16_bits(x, expert, row);
    if (w_.bias != nullptr) sum.add({1, 1}, load(dtype_, w_.bias, expert * n_ + row));
    return sum;
  }

 private:
  /// A thread reads a row of its own, so on a GPU one load of each element would be eight times as slow.
  static constexpr int kChunk = 8;

  __host__ __device__ Dot in_4_bits(const double* x, const W4View& w, std::int64_t row) const {
    Dot sum{};
    for (std::int64_t first = 0; first < k_; first += kChunk) {
      Dot part{};
      for (int i = 0; i < kChunk; ++i) part.add({1, 1}, x[first + i] * w.level(row, first + i));
      sum.add(part, w.scale(row, first));
    }
    return sum;
  }

  __host__ __device__ Dot in_8_or_16_bits(const double* x, std::int64_t expert, std::int64_t row) const {
    const std::int64_t start = (expert * n_ + row) * w_.stride;
    const std::int64_t first_scale = expert * scale_blocks(n_) * scale_blocks(k_) + scales_(row, 0);
    Dot sum{};
    for (std::int64_t k = 0; k < k_; k += kChunk) {
      const Dot part = is_fp8_ ? chunk<std::uint8_t>(x + k, start + k) : chunk<std::uint16_t>(x + k, start + k);
      sum.add(part, is_fp8_ ? w_.scale[first_scale + k / kScaleBlock * scales_.block_stride] : 1);
    }
    return sum;
  }

  template <class Bits>
  __host__ __device__ Dot chunk(const double* x, std::int64_t index) const {
    struct alignas(kChunk * sizeof(Bits)) Chunk {
      std::array<Bits, kChunk> bits;
    };
    const Chunk loaded = *reinterpret_cast<const Chunk*>(static_cast<const Bits*>(w_.data) + index);
    Dot sum{};
    for (int i = 0; i < kChunk; ++i) {
      const float as_16_bits = dtype_ == DType::kFp16 ? __half2float(__ushort_as_half(loaded.bits[i]))
                                                      : __bfloat162float(__ushort_as_bfloat16(loaded.bits[i]));
      const double term = x[i] * (sizeof(Bits) == 1 ? decode_fp8(DType::kE4m3, loaded.bits[i]) : as_16_bits);
      sum.value += term;
      sum.squares += term * term;
    }
    return sum;
  }

  DType dtype_;
  bool is_fp8_;
  ExpertMatrices w_;
  std::int64_t n_;
  std::int64_t k_;
  W4Checkpoint checkpoint_;
  ScaleLayout scales_{kScaleBlock, scale_blocks(k_), 1};
};

/// Counted from this rank's first; negative for another rank's.
__host__ __device__ inline std::int64_t local_expert(const MoeArgs& a, std::int64_t slot) {
  const std::int64_t expert = a.ids[slot] - a.first_expert;
  return expert < a.experts ? expert : -1;
}

/// The expert that has a row of a grouped GEMM; negative if none has.
__host__ __device__ inline std::int64_t expert_of_row(const GroupedGemmArgs& a, std::int64_t row) {
  std::int64_t first = 0;
  for (std::int64_t expert = 0; expert < a.experts; ++expert) {
    const std::int64_t count = a.counts[expert] < 0 ? 0 : a.counts[expert];
    const std::int64_t next = first + (a.capacity > 0 ? a.capacity : count);
    if (row < next) return row < first + count ? expert : -1;
    first = next;
  }
  return -1;
}

}  // namespace kernelmark::baselines
