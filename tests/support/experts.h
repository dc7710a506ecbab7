// The experts' weights in a Trial.
#pragma once

#include <optional>
#include <random>

#include "baselines/moe/reference.cuh"
#include "kernelmark/moe.h"
#include "tests/support/w4_weights.h"

namespace kernelmark::test {

class TrialExperts {
 public:
  /// [experts x n, k] weights of up to about `size`, whose rows are padded by 16 elements. AWQ has groups of 32.
  TrialExperts(Trial& trial, DType dtype, WeightFormat format, std::int64_t experts, std::int64_t n, std::int64_t k,
               float size, bool has_bias)
      : dtype_(dtype), format_(format), shape_(w4_shape(dtype, format, n, k, format == WeightFormat::kAwq ? 32 : 128)) {
    std::mt19937 random(n + k);
    const bool fp8 = format == WeightFormat::kFp8;
    if (is_4_bits(format)) {
      data = &w4_.emplace(shape_, experts, size).repacked_in(trial);
    } else {
      data = &trial.input_of(fp8 ? DType::kE4m3 : dtype, experts * n, k, {.padding = 16});
      data->fill(random, fp8 ? -64 : -size, fp8 ? 64 : size);
      trial.declare_constant(*data);
    }
    if (fp8) {
      scale_ = &trial.input_of(DType::kFp32, experts * scale_blocks(n), scale_blocks(k));
      scale_->fill(random, size / 256, size / 32);
      trial.declare_constant(*scale_);
    }
    if (has_bias) bias_ = &trial.input(experts, n, {-1, 1});
  }

  [[nodiscard]] ExpertMatrices on(Side side) const {
    return {data->on(side), data->stride(), scale_ != nullptr ? static_cast<float*>(scale_->on(side)) : nullptr,
            bias_ != nullptr ? bias_->on(side) : nullptr, shape_.group};
  }

  [[nodiscard]] baselines::ExpertReference reference() const {
    return {dtype_, format_, on(Side::kHost), shape_.n, shape_.k, w4_ ? w4_->checkpoint() : W4Checkpoint{}};
  }

  Matrix* data;

 private:
  DType dtype_;
  WeightFormat format_;
  W4Shape shape_;
  std::optional<W4Weights> w4_;
  Matrix* scale_ = nullptr;
  Matrix* bias_ = nullptr;
};

inline constexpr std::array k4BitFormats = {WeightFormat::kGptq, WeightFormat::kAwq, WeightFormat::kMxfp4};

}  // namespace kernelmark::test
