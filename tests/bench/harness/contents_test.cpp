// The values that are not plainly uniform.
#include "bench/harness/measure/contents.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "baselines/common/elements.cuh"

namespace kernelmark::bench {
namespace {

/// What operand set `set` holds.
std::vector<float> contents(const Operand& operand, std::int64_t set = 0) {
  std::vector<std::byte> bytes(operand.bytes());
  const Region region{bytes.data(), {.bytes = operand.bytes()}, /*seed=*/1, set};
  fill_random(baselines::Executor::host(), region, operand);
  EXPECT_FALSE(find_changed_element(baselines::Executor::host(), region, operand));
  std::vector<float> values(operand.rows * operand.cols);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = baselines::load(operand.dtype, bytes.data(), i);
  return values;
}

std::vector<bool> small_ones(DType dtype, std::int64_t count, std::int64_t small, std::int64_t set) {
  const Values split{.low = 0.5, .high = 1.5, .kind = Values::Kind::kSplit, .small = small};
  std::vector<bool> marks;
  for (const float value : contents({"x", OperandKind::kInput, dtype, 1, count, split}, set))
    marks.push_back(std::abs(value) <= 0.5F);
  return marks;
}

TEST(Contents, ASplitHasExactlyItsSmallElementsInEveryDType) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    for (const std::int64_t count : {1, 2, 129, 4096, 14336}) {
      for (const std::int64_t small : {std::int64_t{0}, count / 3, count})
        EXPECT_EQ(std::ranges::count(small_ones(dtype, count, small, 0), true), small) << count;
    }
  }
}

TEST(Contents, TheSmallOnesLieAnywhereAndDifferBetweenSets) {
  const std::vector<bool> first = small_ones(DType::kFp16, 4096, 2048, 0);
  const std::vector<bool> second = small_ones(DType::kFp16, 4096, 2048, 1);
  int in_both = 0;
  int like_their_neighbour = 0;
  for (int i = 0; i < 4096; ++i) {
    in_both += first[i] && second[i] ? 1 : 0;
    like_their_neighbour += first[i] == first[(i + 1) % 4096] ? 1 : 0;
  }
  EXPECT_NEAR(in_both, 1024, 100);
  EXPECT_NEAR(like_their_neighbour, 2048, 150);
  EXPECT_NEAR(static_cast<double>(std::count(first.begin(), first.begin() + 1024, true)), 512, 70);
}

TEST(Contents, IndicesCoverTheirRangeAndNoMore) {
  const auto indices = contents({"positions", OperandKind::kInput, DType::kInt32, 1, 1000, {.low = 0, .high = 9}});
  EXPECT_EQ(std::ranges::min(indices), 0);
  EXPECT_EQ(std::ranges::max(indices), 9);
}

TEST(Contents, ATableOfAnglesHoldsCosinesThenSines) {
  const auto table =
      contents({"t", OperandKind::kTable, DType::kFp32, 8, 4, {.kind = Values::Kind::kAngles, .theta = 1e4}});
  const std::vector expected = {std::cos(7.0), std::cos(0.07), std::sin(7.0), std::sin(0.07)};
  for (int col = 0; col < 4; ++col) EXPECT_NEAR(table[7 * 4 + col], expected[col], 1e-7);
}

}  // namespace
}  // namespace kernelmark::bench
