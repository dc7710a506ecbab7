#include "bench/harness/measure/contents.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "baselines/common/elements.cuh"

namespace kernelmark::bench {
namespace {

/// What operand set `set` holds.
std::vector<float> contents(const Operand& operand, std::int64_t set = 0) {
  std::vector<std::byte> bytes(operand.bytes());
  const Region region{bytes.data(), {.bytes = operand.bytes()}, /*seed=*/1, {set}};
  fill_random(baselines::Executor::host(), region, operand);
  EXPECT_FALSE(find_changed_element(baselines::Executor::host(), region, operand));
  std::vector<float> values(operand.rows * operand.cols);
  for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = baselines::load(operand.dtype, bytes.data(), i);
  return values;
}

TEST(Contents, IndicesCoverTheirRangeAndNoMore) {
  const auto indices = contents({"positions", OperandKind::kInput, DType::kInt32, 1, 1000, {.low = 0, .high = 9}});
  EXPECT_EQ(std::ranges::min(indices), 0);
  EXPECT_EQ(std::ranges::max(indices), 9);
}

TEST(Contents, ExponentialValuesHalveInNumberWithEachStepOfLog2) {
  const Values values{.low = -2, .high = 1, .kind = Values::Kind::kExponential};
  const auto drawn = contents({"logits", OperandKind::kInput, DType::kFp32, 1, 1 << 16, values});
  for (int halvings = 0; halvings <= 8; ++halvings) {
    const auto above =
        std::ranges::count_if(drawn, [&](float x) { return x >= -2 + 3 * halvings * std::numbers::ln2; });
    const double expected = (1 << 16) >> halvings;
    EXPECT_NEAR(static_cast<double>(above), expected, 4 * std::sqrt(expected));
  }
}

}  // namespace
}  // namespace kernelmark::bench
