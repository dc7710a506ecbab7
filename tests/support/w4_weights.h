#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "baselines/w4a16/host.h"
#include "baselines/w4a16/reference.cuh"
#include "tests/support/trial.h"

namespace kernelmark::test {

/// A checkpoint's tensors on the host, with padded rows. Its scales have three bits, so every weight is exact in 16.
class W4Weights {
 public:
  /// Random weights of up to about `size`. GPTQ has zeros if n allows.
  explicit W4Weights(const W4Shape& s, std::int64_t matrices = 1, float size = 1) : shape_(s), matrices_(matrices) {
    std::mt19937 random(s.n + s.k);
    const bool is_fp4 = s.format == W4Format::kMxfp4;
    const bool is_awq = s.format == W4Format::kAwq;
    qweight_stride_ = (is_fp4 ? s.k / 8 : is_awq ? s.n / 8 : s.n) + 1;
    scales_stride_ = (is_fp4 ? s.groups() : s.n) + 3;
    qweight.resize(matrices * (is_fp4 ? s.n : is_awq ? s.k : s.k / 8) * qweight_stride_);
    if (!is_fp4 && s.n % 8 == 0) qzeros.resize(matrices * s.groups() * (s.n / 8 + 2));
    std::ranges::generate(qweight, std::ref(random));
    std::ranges::generate(qzeros, std::ref(random));
    scales_.assign(matrices * (is_fp4 ? s.n : s.groups()) * scales_stride_, 0xffff);
    set_scales([&](std::int64_t /*n*/, std::int64_t /*group*/) {
      const float mantissa = is_fp4 ? 1 : 1 + static_cast<float>(random() % 4) / 4;
      return std::ldexp(mantissa, std::ilogb(size / 8) - static_cast<int>(random() % 3));
    });
  }

  /// Those in the padding are NaN.
  void set_scales(const std::function<float(std::int64_t n, std::int64_t group)>& scale) {
    for (std::int64_t row = 0; row < matrices_ * shape_.n; ++row) {
      for (std::int64_t group = 0; group < shape_.groups(); ++group) {
        const float value = scale(row % shape_.n, group);
        if (shape_.format == W4Format::kMxfp4) {
          reinterpret_cast<std::uint8_t*>(scales_.data())[row * scales_stride_ + group] =
              std::isnan(value) ? 255 : std::ilogb(value) + 127;
        } else {
          baselines::store(shape_.dtype, scales_.data(),
                           (row / shape_.n * shape_.groups() + group) * scales_stride_ + row % shape_.n, value);
        }
      }
    }
  }

  [[nodiscard]] W4Checkpoint checkpoint() const {
    return {shape_,          qweight.data(), qweight_stride_,
            scales_.data(),  scales_stride_, qzeros.empty() ? nullptr : qzeros.data(),
            shape_.n / 8 + 2};
  }

  /// A constant input of the trial.
  Matrix& repacked_in(Trial& trial) const {
    const auto bytes = static_cast<std::int64_t>(packed_w4_bytes(shape_));
    Matrix& packed = trial.input_of(DType::kUint8, matrices_, bytes);
    for (std::int64_t i = 0; i < matrices_; ++i)
      baselines::repack_on_host(
          {baselines::W4View(checkpoint(), i).checkpoint(), static_cast<std::byte*>(packed.host()) + i * bytes});
    trial.declare_constant(packed);
    return packed;
  }

  std::vector<std::uint32_t> qweight;
  std::vector<std::uint32_t> qzeros;

 private:
  W4Shape shape_;
  std::int64_t matrices_;
  std::int64_t qweight_stride_;
  std::int64_t scales_stride_;
  std::vector<std::uint16_t> scales_;
};

}  // namespace kernelmark::test
