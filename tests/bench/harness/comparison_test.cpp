#include "bench/harness/measure/comparison.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "baselines/common/elements.cuh"
#include "bench/harness/measure/checker.h"

namespace kernelmark::bench {
namespace {

/// Runs the checker on one row, stored as `dtype`.
Comparison check(DType dtype, const std::vector<float>& actual, const std::vector<Expected>& expected,
                 std::int64_t depth, Precision precision = {}, const CheckPass* pass = nullptr) {
  std::vector<float> stored(actual.size());
  for (std::int64_t i = 0; i < std::ssize(actual); ++i) baselines::store(dtype, stored.data(), i, actual[i]);
  const Problem problem{{{"y", OperandKind::kOutput, dtype, 1, std::ssize(actual)}}};
  const auto host = open_host();
  Checker checker(*host, {&problem, {stored.data()}}, 0, precision);
  if (pass != nullptr) checker.begin_untimed_pass(pass);
  checker.compare_output("y", depth, [&](Expected* out, std::int64_t first, std::int64_t count, std::int64_t /*cols*/) {
    std::copy_n(expected.begin() + first, count, out);
  });
  return checker.result();
}

TEST(Comparison, CountersByHand) {
  const Comparison c = check(DType::kFp32, {3, 4.5}, {{3, 1e6}, {4, 1e6}}, 1);
  EXPECT_DOUBLE_EQ(c.max_abs_error, 0.5);
  EXPECT_DOUBLE_EQ(c.relative_error(), 0.1);
  EXPECT_DOUBLE_EQ(c.cosine(), 27 / (5 * std::sqrt(29.25)));
}

TEST(Comparison, AllowsOneRoundingAndNoMoreUnlessDeclared) {
  const std::vector<Expected> expected = {{1.002, 1.002}};  // bf16 has 1 and 1.0078.
  EXPECT_NO_THROW(check(DType::kBf16, {1}, expected, 1));
  EXPECT_THROW(check(DType::kBf16, {1.0078125}, expected, 1), WrongResult);
  EXPECT_NO_THROW(check(DType::kBf16, {1.0078125}, expected, 1, {.roundings = 2}));
}

TEST(Comparison, OnHardValuesEveryElementMayRoundTheSameWay) {
  const std::vector<Expected> expected(1000, {1.0038, 1.0038});
  const std::vector<float> nearest(1000, 1);
  const CheckPass pass{"edges", "", {}};
  EXPECT_THROW(check(DType::kBf16, nearest, expected, 1), WrongResult);
  EXPECT_NO_THROW(check(DType::kBf16, nearest, expected, 1, {}, &pass));
  EXPECT_THROW(check(DType::kBf16, std::vector<float>(1000, 1.0078125), expected, 1, {}, &pass), WrongResult);
}

TEST(Comparison, NanAndInfinityNeverPass) {
  EXPECT_THROW(check(DType::kFp16, {1, NAN}, {{1, 1}, {1, 1e30}}, 1), WrongResult);
  EXPECT_THROW(check(DType::kFp16, {INFINITY}, {{1, 1}}, 1), WrongResult);
  EXPECT_THROW(check(DType::kFp16, {1}, {{NAN, 1}}, 1), WrongResult);
}

// With 16-bit accumulation the bound on one element is too wide to notice; the bound on the norm must.
TEST(Comparison, ADroppedTileOfALongSumFails) {
  constexpr int kDepth = 4096;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  std::vector<Expected> expected;
  std::vector<float> honest;
  std::vector<float> dropped;
  for (int i = 0; i < 500; ++i) {
    Expected exact{};
    float in_fp16 = 0;
    for (int k = 0; k < kDepth; ++k) {
      if (k == kDepth - 64) dropped.push_back(static_cast<float>(exact.value));
      const double term = uniform(random) * uniform(random);
      exact = {exact.value + term, exact.terms + std::abs(term)};
      in_fp16 = baselines::round_to(DType::kFp16, in_fp16 + static_cast<float>(term));
    }
    expected.push_back(exact);
    honest.push_back(in_fp16);
  }
  const Precision fp16{.accumulator = DType::kFp16};
  EXPECT_NO_THROW(check(DType::kFp16, honest, expected, kDepth, fp16));
  EXPECT_THROW(check(DType::kFp16, honest, expected, kDepth), WrongResult);
  EXPECT_THROW(check(DType::kFp16, dropped, expected, kDepth, fp16), WrongResult);
}

TEST(Comparison, AnOutputThatTheReferenceForgetsIsAnError) {
  const Problem problem{{{"y", OperandKind::kOutput, DType::kFp32, 1, 1}}};
  const auto host = open_host();
  EXPECT_THROW((void)Checker(*host, {&problem, {nullptr}}, 0, {}).result(), std::logic_error);
}

}  // namespace
}  // namespace kernelmark::bench
