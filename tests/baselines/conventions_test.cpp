// The float64 references against what PyTorch 2.11 and transformers 5.27 give on the same numbers.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rope/reference.cuh"
#include "baselines/softmax/reference.cuh"
#include "baselines/swiglu/reference.cuh"

namespace kernelmark::baselines {
namespace {

constexpr DType kFp32 = DType::kFp32;
constexpr std::array<float, 8> kX = {0.5, -1.25, 3, 0.0625, 2, 1, -0.75, -4};
constexpr std::array<float, 8> kDy = {1, -2, 0.5, 3, 0.25, 1.5, -1, 2};

/// `theirs` is a matrix `cols` wide.
void expect_same(std::int64_t cols, const std::function<Expected(std::int64_t, std::int64_t)>& ours,
                 const std::vector<double>& theirs) {
  for (std::int64_t i = 0; i < std::ssize(theirs); ++i)
    EXPECT_NEAR(ours(i / cols, i % cols).value, theirs[i], 1e-6) << i;
}

TEST(Conventions, RmsNormAndAutogradsGradients) {
  const std::array<float, 4> weight = {1.5, 0.75, -2, 1};
  const RmsNormReference forward(RmsNormArgs{kFp32, 2, 4, kX.data(), 4, weight.data(), nullptr, 0, 0.25F});
  const RmsNormBwdReference backward(
      {kFp32, 2, 4, kX.data(), 4, weight.data(), kDy.data(), 4, nullptr, 0, nullptr, 0.25F});
  const std::array rms = {forward.rms(0), forward.rms(1)};
  // LlamaRMSNorm and F.rms_norm.
  expect_same(4,
              [&](auto row, auto col) {
                return Expected{forward.output(row, col, rms.at(row)), 0};
              },
              {0.43636364, -0.54545455, -3.49090909, 0.03636364, 1.26315790, 0.31578947, 0.63157895, -1.68421053});
  expect_same(4, [&](auto row, auto col) { return backward.dx(row, col, rms.at(row), backward.mean(row)); },
              {0.87734335, -0.88426747, -0.55412171, 1.74603156, 0.44248433, 0.61597901, 0.73538417, 0.27292608});
  expect_same(4, [&](auto, auto col) { return backward.dw(col, rms.data()); },
              {0.50143541, 2.08612440, 1.18851675, -3.25933014});
}

TEST(Conventions, SoftmaxAndAutogradsGradient) {
  const std::vector y = {0.07141880, 0.01241073, 0.87005904, 0.04611144,
                         0.69721099, 0.25648959, 0.04457121, 0.00172821};
  const std::vector<float> stored(y.begin(), y.end());
  const SoftmaxReference forward({kFp32, 2, 4, kX.data(), 4});
  const SoftmaxBwdReference backward({kFp32, 2, 4, stored.data(), 4, kDy.data(), 4});
  expect_same(
      4,
      [&](auto row, auto col) {
        return forward.output(row, col, forward.max(row), forward.sum(row, forward.max(row)));
      },
      y);
  expect_same(4, [&](auto row, auto col) { return backward.dx(row, col, backward.dot(row)); },
              {0.02714191, -0.03251562, -0.10437331, 0.10974702, -0.18679841, 0.25189269, -0.06765563, 0.00256135});
}

TEST(Conventions, LlamasActivationWithTheGatesFirst) {
  const SwigluReference reference({kFp32, 2, 2, kX.data(), 4});
  expect_same(2, [&](auto row, auto col) { return reference.output(row, col); },
              {0.93368900, -0.01739845, -1.32119562, -2.92423432});
}

/// One head of 8 at position 7, with a theta of 10000.
void expect_turned(RopeStyle style, std::int64_t rotary, const std::vector<double>& theirs) {
  const std::int32_t position = 7;
  const std::int64_t half = rotary / 2;
  std::vector<float> table((position + 1) * rotary);
  for (std::int64_t i = 0; i < half; ++i) {
    const double angle = position * std::pow(1e4, -static_cast<double>(i) / static_cast<double>(half));
    table[position * rotary + i] = static_cast<float>(std::cos(angle));
    table[position * rotary + half + i] = static_cast<float>(std::sin(angle));
  }
  const RopeArgs args{kFp32, style, 1, 1, 8, rotary, {1, kX.data()}, {}, &position, table.data(), position + 1};
  expect_same(
      8, [&](auto token, auto d) { return RopeReference(args, args.q).output(token, 0, d); }, theirs);
}

TEST(Conventions, RopeAsLlamaGptJAndGptNeoxApplyIt) {
  expect_turned(RopeStyle::kNeox, 8,
                {-0.93702206, -1.60027044, 3.04511021, 0.09049824, 1.83629781, -0.04042988, -0.53833473, -3.99946451});
  expect_turned(RopeStyle::kInterleaved, 8,
                {1.19818438, -0.61388452, 2.25426296, 1.98045570, 1.92515915, 1.13743670, -0.72198185, -4.00515196});
  expect_turned(RopeStyle::kNeox, 4, {-1.59400865, -1.25131021, 2.59020007, -0.02508162, 2, 1, -0.75, -4});
}

}  // namespace
}  // namespace kernelmark::baselines
