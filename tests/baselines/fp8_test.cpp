#include <gtest/gtest.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>
#include <vector>

#include "baselines/matmul/matmul.h"
#include "baselines/quantize/reference.cuh"
#include "baselines/quantize/thrust.h"
#include "bench/fp8/scaling.h"
#include "bench/harness/measure/comparison.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

using baselines::nearest_fp8;

constexpr std::array kFormats = {DType::kE4m3, DType::kE5m2};
constexpr std::array kScalings = {Scaling::kTensor, Scaling::kRow, Scaling::kBlock};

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

class Fp8Test : public PathTest {
 protected:
  /// Row 0 is zero, row 1 has a NaN in its last block, row 2 is all NaN, and row 3 has an outlier.
  testing::AssertionResult quantizes(DType dtype, DType format, Scaling scaling, std::int64_t cols) {
    constexpr std::int64_t kRows = 6;
    constexpr float kGivenScale = 0x1.3p-17F;
    Trial trial(device(), dtype, "quantize " + std::to_string(cols));
    Matrix& x = trial.input(kRows, cols, {-3, 3}, {.padding = 3, .offset = 1});
    for (std::int64_t col = 0; col < cols; ++col) {
      x.set(0, col, 0);
      x.set(2, col, NAN);
    }
    x.set(1, cols - 1, NAN);
    x.set(3, 0, -1024);
    const bool given = scaling == Scaling::kTensor;
    Matrix& q = trial.input_of(format, kRows, cols, {.padding = 5});
    Matrix& scale =
        trial.input_of(DType::kFp32, scaling == Scaling::kBlock ? scale_blocks(cols) : 1, given ? 1 : kRows);
    Matrix& amax = trial.input_of(DType::kFp32, 1, 1);
    if (given) scale.set(0, 0, kGivenScale);
    amax.set(0, 0, 2);
    const LaunchOptions options = trial.with_workspace({}, baselines::thrust_quantize_workspace(kRows, cols));
    const auto args = [&](Side side) {
      return QuantizeArgs{dtype,
                          format,
                          scaling,
                          kRows,
                          cols,
                          x.on(side),
                          x.stride(),
                          q.on(side),
                          q.stride(),
                          static_cast<float*>(scale.on(side)),
                          static_cast<float*>(amax.on(side)),
                          options};
    };

    const baselines::QuantizeReference reference(args(Side::kHost));
    const auto scale_at = [&](std::int64_t row, std::int64_t col) {
      return given ? kGivenScale : reference.scale(reference.largest_magnitude(reference.group_of(row, col)));
    };
    trial.expect(q, 1, [&](auto row, auto col) { return Expected{reference.output(row, col, scale_at(row, col)), 0}; });
    if (given) {
      EXPECT_EQ(reference.output(3, 0, kGivenScale), -largest_value(format));
      trial.expect(amax, 1, [](auto, auto) { return Expected{1024, 0}; });
    } else {
      EXPECT_EQ(scale_at(0, 0), FLT_MIN);
      EXPECT_EQ(scale_at(2, 0), FLT_MIN);
      EXPECT_FLOAT_EQ(scale_at(3, 0), 1024 / largest_value(format));
      trial.expect(scale, 1, [&](auto block, auto row) { return Expected{scale_at(row, block * kScaleBlock), 0}; });
    }
    trial.set_launch([a = args(Side::kTwin)](Executor executor) { return baselines::thrust_quantize(a, executor); });
    return trial.is_right();
  }
};

TEST_P(Fp8Test, QuantizeIsExactWithSaturationZerosNanAndARaggedBlock) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    for (const DType format : kFormats) {
      for (const Scaling scaling : kScalings) {
        for (const std::int64_t cols : {1, 127, 128, 129, 700}) EXPECT_TRUE(quantizes(dtype, format, scaling, cols));
      }
    }
  }
}

/// The places of the scales are spelt out as the header documents them.
TEST_P(Fp8Test, TheProductTakesEachScaleFromItsDocumentedPlace) {
  constexpr std::int64_t kM = 8;
  constexpr std::int64_t kN = 320;
  constexpr std::int64_t kK = 640;
  for (const Scaling scaling : kScalings) {
    Trial trial(device(), DType::kBf16, "gemm_fp8");
    std::mt19937 random(static_cast<unsigned>(scaling));
    const auto input = [&](DType dtype, std::int64_t rows, std::int64_t cols, Range range) -> Matrix& {
      Matrix& matrix = trial.input_of(dtype, rows, cols);
      matrix.fill(random, range.low, range.high);
      return matrix;
    };
    const bool blocks = scaling == Scaling::kBlock;
    Matrix& x = input(DType::kE4m3, kM, kK, {-448, 448});
    Matrix& w = input(DType::kE4m3, kN, kK, {-448, 448});
    Matrix& x_scale = input(DType::kFp32, blocks ? 5 : 1, kM, {1e-3F, 5e-3F});
    Matrix& w_scale = input(DType::kFp32, blocks ? 3 : 1, blocks ? 8 : kN, {1e-3F, 5e-3F});
    Matrix& y = trial.output(kM, kN);
    const auto formula = [&](std::int64_t row, std::int64_t col) {
      Expected sum{};
      for (std::int64_t i = 0; i < kK; ++i) {
        const double scales = blocks                     ? x_scale.at(i / 128, row) * w_scale.at(col / 128, i / 128)
                              : scaling == Scaling::kRow ? x_scale.at(0, row) * w_scale.at(0, col)
                                                         : x_scale.at(0, 0) * w_scale.at(0, 0);
        sum.add(x.at(row, i) * w.at(col, i) * scales);
      }
      return sum;
    };
    trial.expect(y, kK, formula, {.term_error = bench::kFp8TermError});

    const baselines::Product product = baselines::as_product(GemmFp8Args{
        DType::kBf16, scaling, kM, kN, kK, x.twin(), kK, static_cast<float*>(x_scale.twin()), w.twin(), kK,
        static_cast<float*>(w_scale.twin()), y.twin(), kN, trial.with_workspace({}, baselines::kCublasLtWorkspace)});
    const bool on_gpu = device().executor().on_gpu;
    if (on_gpu && device().info().compute_capability != "9.0") GTEST_SKIP() << "only Hopper has every scaling";
    const auto variants = baselines::product_variants(on_gpu, product);
    ASSERT_FALSE(variants.empty());
    trial.set_launch([&](Executor executor) { return variants[0].launch(product, executor.stream); });
    EXPECT_TRUE(trial.is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(, Fp8Test, testing::Values(Path{"gpu", Path::kThrust}, Path{"host", Path::kHost}), path_name);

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
