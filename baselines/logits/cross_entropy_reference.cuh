#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/logits.h"

namespace kernelmark::baselines {

/// cross_entropy in float64. A reduction covers the columns from `first` to `end`.
class CrossEntropyReference {
 public:
  struct Sums {
    double max = -HUGE_VAL;
    double exponentials = 0;  ///< Of e^(z - max).
    Expected z{};

    [[nodiscard]] __host__ __device__ Sums joined(const Sums& other) const {
      const double larger = std::fmax(max, other.max);
      return {
          larger, relative_to(larger) + other.relative_to(larger), {z.value + other.z.value, z.terms + other.z.terms}};
    }

    [[nodiscard]] __host__ __device__ double relative_to(double larger) const {
      return max == larger ? exponentials : exponentials * std::exp(max - larger);
    }
  };

  explicit CrossEntropyReference(const CrossEntropyArgs& a) : a_(a), logits_{a.dtype, a.logits, a.logits_stride} {}

  /// For Precision::term_error: z is only as exact as an fp32 tanh, and its error is a relative one in e^z.
  [[nodiscard]] double term_error() const { return a_.softcap * 0x1p-22; }

  __host__ __device__ Sums sums(std::int64_t row, std::int64_t first, std::int64_t end) const {
    Sums all;
    for (std::int64_t col = first; col < end; ++col) {
      const double own = z(row, col);
      all = all.joined({own, 1, {own, std::fabs(own)}});
    }
    return all;
  }

  /// For a depth of 1: its terms allow for the sums' own.
  __host__ __device__ Expected loss(std::int64_t row, const Sums& sums) const {
    const std::int64_t target = a_.targets[row];
    if (target == a_.ignore_index) return {0, 0};
    const auto cols = static_cast<double>(a_.cols);
    const double smoothing = a_.label_smoothing;
    const double long_sum = 1 + std::sqrt(cols) / 8;
    Expected loss{std::log(sums.exponentials), std::log(sums.exponentials) + long_sum};
    loss.add(sums.max);
    if (target >= 0 && target < a_.cols) loss.add(-(1 - smoothing) * z(row, target));
    if (smoothing == 0) return loss;
    return {loss.value - smoothing * sums.z.value / cols, loss.terms + smoothing * sums.z.terms / cols * long_sum};
  }

  __host__ __device__ Expected gradient(std::int64_t row, std::int64_t col, const Sums& sums) const {
    const std::int64_t target = a_.targets[row];
    if (target == a_.ignore_index) return {0, 0};
    const double smoothing = a_.label_smoothing;
    const double label = (col == target ? 1 - smoothing : 0) + smoothing / static_cast<double>(a_.cols);
    const double exponent = z(row, col) - sums.max;
    const double p = std::exp(exponent) / sums.exponentials;
    const double slope = a_.softcap > 0 ? 1 - std::pow(z(row, col) / a_.softcap, 2) : 1;
    const double scale = a_.grad_scale != nullptr ? *a_.grad_scale : 1;
    // Rounding the exponent by some share of itself changes p by that share times the exponent.
    return {(p - label) * slope * scale, ((p > 0 ? p * (1 - exponent / 4) : 0) + label) * std::fabs(scale)};
  }

 private:
  __host__ __device__ double z(std::int64_t row, std::int64_t col) const {
    return a_.softcap > 0 ? a_.softcap * std::tanh(logits_(row, col) / a_.softcap) : logits_(row, col);
  }

  CrossEntropyArgs a_;
  MatrixView logits_;
};

}  // namespace kernelmark::baselines
