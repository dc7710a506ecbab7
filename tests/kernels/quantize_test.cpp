#include <array>
#include <cfloat>
#include <cmath>
#include <vector>

#include "baselines/quantize/reference.cuh"
#include "baselines/quantize/thrust.h"
#include "kernelmark/fp8.h"
#include "kernels/quantize/layouts.h"
#include "tests/support/geometry.h"

namespace kernelmark::test {
namespace {

constexpr std::array kScalings = {Scaling::kTensor, Scaling::kRow, Scaling::kBlock};

struct Kind {
  Scaling scaling;
  DType dtype = DType::kBf16;
  DType format = DType::kE4m3;
};

/// Row 1 is zero, row 2 has a NaN in its last block, row 3 is all NaN, and the last has an outlier.
void add_hard_rows(Matrix& x) {
  for (std::int64_t col = 0; x.rows() > 4 && col < x.cols(); ++col) {
    x.set(1, col, 0);
    x.set(2, x.cols() - 1, NAN);
    x.set(3, col, NAN);
  }
  x.set(x.rows() - 1, x.cols() - 1, -1024);
}

class QuantizeTest : public PathTest {
 protected:
  /// Of `g`'s placements, x has the first and q the second.
  testing::AssertionResult is_exact(const Kind& kind, const Geometry& g) {
    const float given_scale = 2.9F / largest_value(kind.format);
    const bool given = kind.scaling == Scaling::kTensor;
    Trial trial(device(), kind.dtype, fmt::format("scaling {}, {}", static_cast<int>(kind.scaling), g.describe()));
    Matrix& x = trial.input(g.rows, g.cols, {-3, 3}, g.of[0]);
    add_hard_rows(x);
    Matrix& q = trial.input_of(kind.format, g.rows, g.cols, g.of[1]);
    Matrix& scale =
        trial.input_of(DType::kFp32, kind.scaling == Scaling::kBlock ? scale_blocks(g.cols) : 1, given ? 1 : g.rows);
    Matrix& amax = trial.input_of(DType::kFp32, 1, 1);
    if (given) scale.set(0, 0, given_scale);
    amax.set(0, 0, 2);
    const LaunchOptions options =
        trial.with_workspace(GetParam().options, baselines::thrust_quantize_workspace(g.rows, g.cols));
    const auto args = [&](Side side) {
      return QuantizeArgs{kind.dtype,
                          kind.format,
                          kind.scaling,
                          g.rows,
                          g.cols,
                          x.on(side),
                          x.stride(),
                          q.on(side),
                          q.stride(),
                          static_cast<float*>(scale.on(side)),
                          static_cast<float*>(amax.on(side)),
                          options};
    };

    const baselines::QuantizeReference reference(args(Side::kHost));
    std::vector<float> scales(reference.groups(), given_scale);
    for (std::int64_t i = 0; !given && i < reference.groups(); ++i)
      scales[i] = reference.scale(reference.largest_magnitude(i));
    const auto scale_at = [&](std::int64_t row, std::int64_t col) { return scales[reference.group_of(row, col)]; };
    trial.expect(q, 1, [&](auto row, auto col) { return Expected{reference.output(row, col, scale_at(row, col)), 0}; });
    EXPECT_EQ(reference.output(g.rows - 1, g.cols - 1, scales.back()), -largest_value(kind.format));
    if (given) {
      trial.expect(amax, 1, [](auto, auto) { return Expected{1024, 0}; });
    } else {
      EXPECT_TRUE(g.rows <= 4 || (scale_at(1, 0) == FLT_MIN && scale_at(3, 0) == FLT_MIN));
      EXPECT_FLOAT_EQ(scales.back(), 1024 / largest_value(kind.format));
      trial.expect(scale, 1, [&](auto block, auto row) { return Expected{scale_at(row, block * kScaleBlock), 0}; });
    }
    trial.set_launch(GetParam().bind(args(Side::kTwin), quantize, baselines::thrust_quantize));
    return options.pdl ? trial.sees_what_the_preceding_kernel_wrote() : trial.is_right();
  }
};

TEST_P(QuantizeTest, IsExactWithSaturationZerosNanAndARaggedBlock) {
  for (const DType dtype : {DType::kFp16, DType::kBf16}) {
    for (const DType format : {DType::kE4m3, DType::kE5m2}) {
      for (const Scaling scaling : kScalings) {
        for (const std::int64_t cols : {1, 8, 127, 128, 129, 712})
          EXPECT_TRUE(is_exact({scaling, dtype, format}, {6, cols}));
      }
    }
  }
}

TEST_P(QuantizeTest, OddWidthsAndPlacements) {
  for (const Scaling scaling : kScalings) {
    for (const auto& geometries : {odd_widths(), misalignments(2), random_geometries(8)}) {
      for (const Geometry& g : geometries) EXPECT_TRUE(is_exact({scaling}, g));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, QuantizeTest, testing::ValuesIn(every_path(false)), path_name);

class QuantizeKernels : public QuantizeTest {};

TEST_P(QuantizeKernels, EveryRowLayoutAndRowsTooWideForThem) {
  for (const Geometry& g : layout_edges(detail::kQuantizeLayouts, DType::kFp16, 0))
    EXPECT_TRUE(is_exact({Scaling::kRow, DType::kFp16}, g));
  EXPECT_TRUE(is_exact({Scaling::kRow}, {2, 262'144}));
}

TEST_P(QuantizeKernels, ManyBlocks) {
  for (const Scaling scaling : kScalings) EXPECT_TRUE(is_exact({scaling}, {301, 1160}));
}

INSTANTIATE_TEST_SUITE_P(, QuantizeKernels, testing::ValuesIn(weightless_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(QuantizeArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  std::array<float, 16> memory{};
  float* const data = memory.data();
  const auto status = status_with(quantize, QuantizeArgs{.rows = 1,
                                                         .cols = 8,
                                                         .x = data,
                                                         .x_stride = 8,
                                                         .q = data + 4,
                                                         .q_stride = 8,
                                                         .scale = data + 8,
                                                         .amax = data + 9});
  EXPECT_EQ(quantize({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(quantize({.rows = 8, .cols = 0}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.rows = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.format = DType::kFp16; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.q_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.x = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.scale = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.amax = nullptr; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
