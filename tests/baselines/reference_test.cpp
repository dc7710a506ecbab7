// The float64 references against values that owe them nothing: worked by hand, or in 30-digit decimal arithmetic.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>

#include "baselines/matmul/reference.cuh"
#include "baselines/rmsnorm/reference.cuh"

namespace kernelmark::baselines {
namespace {

TEST(RmsNormReference, ByHandWithAStride) {
  // Mean squares of 25 and 1.
  const std::array<float, 6> x = {1, 7, 99, -1, 1, 99};
  const std::array<float, 2> weight = {10, 0.5};
  const RmsNormReference reference(RmsNormArgs{DType::kFp32, 2, 2, x.data(), 3, weight.data(), nullptr, 0, 0});
  EXPECT_EQ(reference.rms(0), 5);
  EXPECT_EQ(reference.rms(1), 1);
  EXPECT_DOUBLE_EQ(reference.output(0, 0, 5), 2);
  EXPECT_DOUBLE_EQ(reference.output(0, 1, 5), 0.7);
  EXPECT_DOUBLE_EQ(reference.output(1, 0, 1), -10);
}

TEST(RmsNormReference, EpsIsUnderTheRootInBoth16BitFormats) {
  // x = 0.5, -1.25, 3, 0.0625 and weight = 1.5, 0.75, -2, 1.
  using Bits = std::array<std::uint16_t, 4>;
  const auto check = [](DType dtype, const Bits& x, const Bits& weight) {
    const RmsNormReference reference(RmsNormArgs{dtype, 1, 4, x.data(), 4, weight.data(), nullptr, 0, 0.25F});
    const std::array expected = {0.4363636363636363636, -0.5454545454545454545, -3.4909090909090909091,
                                 0.0363636363636363636};
    for (int col = 0; col < 4; ++col) EXPECT_DOUBLE_EQ(reference.output(0, col, reference.rms(0)), expected.at(col));
  };
  check(DType::kFp16, {0x3800, 0xbd00, 0x4200, 0x2c00}, {0x3e00, 0x3a00, 0xc000, 0x3c00});
  check(DType::kBf16, {0x3f00, 0xbfa0, 0x4040, 0x3d80}, {0x3fc0, 0x3f40, 0xc000, 0x3f80});
}

TEST(RmsNormReference, NormalisesTheResidualAsItIsStored) {
  // In bf16, 256 + 1 ties to 256, and -255 - 1 is exact.
  std::array<std::uint16_t, 2> x = {0x4380, 0xc37f};
  std::array<std::uint16_t, 2> residual = {0x3f80, 0xbf80};
  const std::array<std::uint16_t, 2> weight = {0x3f80, 0x4000};
  const RmsNormReference reference(
      AddRmsNormArgs{DType::kBf16, 1, 2, x.data(), 2, residual.data(), 2, weight.data(), 0});
  EXPECT_EQ(reference.sum(0, 0), 257);
  EXPECT_EQ(reference.rms(0), 256);
  EXPECT_EQ(reference.output(0, 0, 256), 1);
  EXPECT_EQ(reference.output(0, 1, 256), -2);
}

TEST(MatmulReference, MultipliesByTheTransposeOfW) {
  const std::array<float, 4> x = {1, 2, 3, 4};
  const std::array<float, 6> w = {5, 12, 7, 8, 0, -1};
  const std::array<float, 6> expected = {29, 23, -2, 63, 53, -4};
  std::array<float, 6> y{};
  const GemmArgs args{DType::kFp32, 2, 3, 2, x.data(), 2, w.data(), 2, y.data(), 3};
  const MatmulReference reference(args);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(reference.output(i / 3, i % 3), expected.at(i));
  EXPECT_EQ(reference.x_length(1), 5);
  EXPECT_EQ(reference.w_length(0), 13);
  matmul_on_host(args);
  EXPECT_EQ(y, expected);
}

}  // namespace
}  // namespace kernelmark::baselines
