// The values that families make themselves.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "baselines/common/elements.cuh"
#include "bench/bench_rope.h"
#include "bench/bench_sparse_gemv.h"

namespace kernelmark::bench {
namespace {

std::vector<bool> small_ones(DType dtype, std::int64_t count, std::int64_t small, std::int64_t set) {
  std::vector<float> values(count);
  split_magnitudes(small, 0.5F, 1.5F).fill(/*key=*/set, values);
  std::vector<bool> marks(count);
  for (std::int64_t i = 0; i < count; ++i) marks[i] = std::abs(baselines::round_to(dtype, values[i])) <= 0.5F;
  return marks;
}

TEST(Generators, ASplitHasExactlyItsSmallElementsInEveryDType) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    for (const std::int64_t count : {1, 2, 129, 4096, 14336}) {
      for (const std::int64_t small : {std::int64_t{0}, count / 3, count})
        EXPECT_EQ(std::ranges::count(small_ones(dtype, count, small, 0), true), small) << count;
    }
  }
}

TEST(Generators, TheSmallOnesLieAnywhereAndDifferBetweenSets) {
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

TEST(Generators, ATableOfAnglesHoldsCosinesThenSines) {
  std::vector<float> table(32);
  rope_table(/*theta=*/1e4, /*cols=*/4).fill(0, table);
  const std::vector expected = {std::cos(7.0), std::cos(0.07), std::sin(7.0), std::sin(0.07)};
  for (int col = 0; col < 4; ++col) EXPECT_NEAR(table[7 * 4 + col], expected[col], 1e-7);
}

}  // namespace
}  // namespace kernelmark::bench
