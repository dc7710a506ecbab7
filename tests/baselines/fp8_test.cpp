#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "baselines/quantize/reference.cuh"
#include "bench/fp8/scaling.h"
#include "bench/harness/measure/comparison.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

using baselines::nearest_fp8;

constexpr std::array kFormats = {DType::kE4m3, DType::kE5m2};

TEST(NearestFp8, HasTheFormatsLandmarks) {
  EXPECT_EQ(nearest_fp8(DType::kE4m3, 1e9), 448);
  EXPECT_EQ(nearest_fp8(DType::kE4m3, -HUGE_VAL), -448);
  EXPECT_EQ(nearest_fp8(DType::kE4m3, 17), 16);
  EXPECT_EQ(nearest_fp8(DType::kE4m3, 19), 20);
  EXPECT_EQ(nearest_fp8(DType::kE4m3, 0x1p-10), 0);
  EXPECT_EQ(nearest_fp8(DType::kE4m3, 0x1.1p-10), 0x1p-9);
  EXPECT_EQ(nearest_fp8(DType::kE5m2, 65000), 57344);
  EXPECT_EQ(nearest_fp8(DType::kE5m2, 0x1.1p-17), 0x1p-16);
}

TEST(NearestFp8, AgreesWithTheToolkitOnEvery16BitValue) {
  for (const DType format : kFormats) {
    for (const DType dtype : {DType::kFp16, DType::kBf16}) {
      for (int i = 0; i < 1 << 16; ++i) {
        const float value =
            dtype == DType::kFp16 ? __half2float(__ushort_as_half(i)) : __bfloat162float(__ushort_as_bfloat16(i));
        const double ours = nearest_fp8(format, value);
        const double theirs = baselines::round_to_any(format, value);
        ASSERT_TRUE(std::isnan(value) ? std::isnan(ours) && std::isnan(theirs)
                                      : ours == theirs && std::signbit(ours) == std::signbit(theirs))
            << value;
      }
    }
  }
}

/// Hopper's FP8 tensor cores, as DeepSeek-V3's report describes them: 32 products and the running sum are cut to 14
/// bits of the largest of them, and so is their total. Every `interval` terms the sum moves to fp32.
float tensor_core_sum(const std::vector<double>& terms, std::size_t interval) {
  const auto cut = [](double value, double largest) {
    const double step = largest == 0 ? 1 : std::ldexp(1.0, std::ilogb(largest) - 13);
    return std::trunc(value / step) * step;
  };
  float total = 0;
  double sum = 0;
  for (std::size_t first = 0; first < terms.size(); first += 32) {
    double largest = std::abs(sum);
    for (std::size_t i = first; i < first + 32; ++i) largest = std::max(largest, std::abs(terms[i]));
    sum = cut(sum, largest);
    for (std::size_t i = first; i < first + 32; ++i) sum += cut(terms[i], largest);
    sum = cut(sum, std::abs(sum));
    if ((first + 32) % interval == 0) total += static_cast<float>(std::exchange(sum, 0));
  }
  return total;
}

bool passes_with_promotion_every(std::size_t interval) {
  constexpr std::int64_t kK = 4096;
  std::mt19937 random(interval);
  std::uniform_real_distribution<double> elements(-448, 448);
  std::vector<__half> actual;
  std::vector<Expected> expected;
  for (int output = 0; output < 300; ++output) {
    std::vector<double> terms(kK);
    Expected exact{};
    for (double& term : terms) {
      term = nearest_fp8(DType::kE4m3, elements(random)) * nearest_fp8(DType::kE4m3, elements(random)) * 0x1p-18;
      exact.add(term);
    }
    actual.push_back(__float2half(tensor_core_sum(terms, interval)));
    expected.push_back(exact);
  }
  const bench::Tolerance tolerance(DType::kFp16, {.term_error = bench::kFp8TermError}, kK);
  const bench::Comparison all =
      bench::compare(Executor::host(), DType::kFp16, actual.data(), 0, expected.data(), std::ssize(actual), tolerance);
  return all.wrong == 0 && std::sqrt(all.error_squares) <= tolerance.norm(all);
}

TEST(Fp8Tolerance, AdmitsSumsThatArePromotedAndNotFastAccumulation) {
  EXPECT_TRUE(passes_with_promotion_every(128));
  EXPECT_FALSE(passes_with_promotion_every(4096));
}

}  // namespace
}  // namespace kernelmark::test
