// The experts' weights in a Trial.
#pragma once

#include <random>

#include "kernelmark/moe.h"
#include "tests/support/trial.h"

namespace kernelmark::test {

class TrialExperts {
 public:
  /// [experts x n, k] weights of up to about `size`, whose rows are padded by 16 elements.
  TrialExperts(Trial& trial, DType dtype, WeightFormat format, std::int64_t experts, std::int64_t n, std::int64_t k,
               float size, bool has_bias)
      : data(trial.input_of(format == WeightFormat::kFp8 ? DType::kE4m3 : dtype, experts * n, k, {.padding = 16})) {
    std::mt19937 random(n + k);
    const bool fp8 = format == WeightFormat::kFp8;
    data.fill(random, fp8 ? -64 : -size, fp8 ? 64 : size);
    trial.declare_constant(data);
    if (fp8) {
      scale_ = &trial.input_of(DType::kFp32, experts * scale_blocks(n), scale_blocks(k));
      scale_->fill(random, size / 256, size / 32);
      trial.declare_constant(*scale_);
    }
    if (has_bias) bias_ = &trial.input(experts, n, {-1, 1});
  }

  [[nodiscard]] ExpertMatrices on(Side side) const {
    return {data.on(side), data.stride(), scale_ != nullptr ? static_cast<float*>(scale_->on(side)) : nullptr,
            bias_ != nullptr ? bias_->on(side) : nullptr};
  }

  Matrix& data;

 private:
  Matrix* scale_ = nullptr;
  Matrix* bias_ = nullptr;
};

}  // namespace kernelmark::test
