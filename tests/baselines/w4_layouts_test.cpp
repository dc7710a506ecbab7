// The checkpoints' layouts, on words worked out from each format's definition, and the packed layout against them.
#include <gtest/gtest.h>

#include <array>

#include "tests/support/w4_weights.h"

namespace kernelmark::test {
namespace {

using baselines::W4View;
using Eight = std::array<double, 8>;

constexpr std::uint32_t kCounting = 0x76543210;
constexpr std::uint16_t kOne = 0x3f80;
constexpr std::uint16_t kTwo = 0x4000;

template <class At>
Eight eight(const At& at) {
  return {at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
}

TEST(W4Layouts, GptqPacksCodesAlongKAndZerosAlongN) {
  const std::array<std::uint32_t, 8> qweight = {0, 0, kCounting + 0x88888888};
  const std::array<std::uint16_t, 8> scales = {kOne, kOne, kTwo, kOne, kOne, kOne, kOne, kOne};
  const std::uint32_t qzeros = 0xf6543210;
  W4Checkpoint c{{DType::kBf16, W4Format::kGptqV2, 8, 8}, qweight.data(), 8, scales.data(), 8, &qzeros, 1};
  EXPECT_EQ(eight([&](int k) { return W4View(c)(2, k); }), (Eight{12, 14, 16, 18, 20, 22, 24, 26}));
  EXPECT_EQ(eight([&](int n) { return W4View(c)(n, 0); }), (Eight{0, -1, 12, -3, -4, -5, -6, -15}));
  c.shape.format = W4Format::kGptq;
  EXPECT_EQ(eight([&](int n) { return W4View(c)(n, 0); }), (Eight{-1, -2, 10, -4, -5, -6, -7, 0}));
  c.qzeros = nullptr;
  EXPECT_EQ(eight([&](int k) { return W4View(c)(2, k); }), (Eight{0, 2, 4, 6, 8, 10, 12, 14}));
}

TEST(W4Layouts, AwqPacksBothAlongNWithTheEvenColumnsFirst) {
  const std::array<std::uint32_t, 8> qweight = {0, kCounting};
  const std::array<std::uint16_t, 8> scales = {kOne, kOne, kOne, kOne, kOne, kOne, kOne, kOne};
  const std::uint32_t qzeros = 0x000000f0;
  const W4View w({{DType::kBf16, W4Format::kAwq, 8, 8}, qweight.data(), 1, scales.data(), 8, &qzeros, 1});
  EXPECT_EQ(eight([&](int n) { return w(n, 1); }), (Eight{0, 4, 1 - 15, 5, 2, 6, 3, 7}));
}

TEST(W4Layouts, Mxfp4HasE2m1CodesAlongKWithTheLowNibbleFirst) {
  const std::array<std::uint32_t, 8> qweight = {kCounting, 0, 0, 0, kCounting + 0x88888888};
  const std::array<std::uint8_t, 2> scales = {127, 129};
  const W4View w({{DType::kBf16, W4Format::kMxfp4, 1, 64, 32}, qweight.data(), 8, scales.data(), 2});
  EXPECT_EQ(eight([&](int k) { return w(0, k); }), (Eight{0, 0.5, 1, 1.5, 2, 3, 4, 6}));
  EXPECT_EQ(eight([&](int k) { return w(0, 32 + k); }), (Eight{0, -2, -4, -6, -8, -12, -16, -24}));
  EXPECT_EQ(eight([&](int k) { return w.unrounded(0, k, 1); }), (Eight{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 7}));
  EXPECT_EQ(eight([&](int k) { return w.unrounded(0, k, -1); }), (Eight{-0.25, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5}));
}

void expect_round_trip(const W4Shape& s) {
  const W4Weights weights(s);
  const W4View exact(weights.checkpoint());
  std::vector<std::byte> packed(packed_w4_bytes(s));
  baselines::repack_on_host({weights.checkpoint(), packed.data()});
  const std::vector<std::uint16_t> unpacked = baselines::unpack_on_host(s, packed.data());
  for (std::int64_t i = 0; i < s.n * s.k; ++i)
    ASSERT_EQ(baselines::load(s.dtype, unpacked.data(), i), exact(i / s.k, i % s.k))
        << i << " with a group of " << s.group;
}

TEST(W4Layouts, RepackingLosesNothing) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    expect_round_trip({dtype, W4Format::kMxfp4, 71, 288, 32});
    for (const W4Format format : {W4Format::kGptq, W4Format::kGptqV2, W4Format::kAwq}) {
      for (const std::int64_t group : {32, 64, 128, 256, 296}) expect_round_trip({dtype, format, 72, 296, group});
    }
  }
}

}  // namespace
}  // namespace kernelmark::test
