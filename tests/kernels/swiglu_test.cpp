// Every implementation, on every path, against the float64 reference.
#include "kernelmark/swiglu.h"

#include "baselines/swiglu/reference.cuh"
#include "baselines/swiglu/thrust.h"
#include "tests/support/geometry.h"

namespace kernelmark::test {
namespace {

class Swiglu : public PathTest {
 protected:
  /// In place, the result replaces the gates.
  Trial make(DType dtype, const Geometry& g, bool in_place = false, Range range = {-8, 8}) {
    Trial trial(device(), dtype, g.describe());
    Matrix& gate_up = trial.input(g.rows, 2 * g.cols, range, g.of[0]);
    Matrix& y = in_place ? gate_up : trial.output(g.rows, g.cols, g.of[1]);
    const auto args = [&](Side side) {
      return SwigluArgs{
          dtype, g.rows, g.cols, gate_up.on(side), gate_up.stride(), y.on(side), y.stride(), GetParam().options};
    };
    const baselines::SwigluReference reference(args(Side::kHost));
    trial.expect(y, 1, [&](std::int64_t row, std::int64_t col) {
      return col < g.cols ? reference.output(row, col) : Expected{y.at(row, col), 0};
    });
    trial.set_launch(GetParam().bind(args(Side::kTwin), swiglu, baselines::thrust_swiglu));
    return trial;
  }

  void check_all(const std::vector<Geometry>& geometries) {
    for (const Geometry& g : geometries) {
      for (const DType dtype : kDTypes) {
        for (const bool in_place : {false, true}) EXPECT_TRUE(make(dtype, g, in_place).is_right());
      }
    }
  }
};

TEST_P(Swiglu, OddWidthsLeaveTheNextRowAlone) { check_all(odd_widths()); }

TEST_P(Swiglu, ServesEveryMisalignment) { check_all(misalignments(2)); }

TEST_P(Swiglu, NoRowsIsSuccess) { check_all({{0, 4096}}); }

TEST_P(Swiglu, RandomShapesAndStrides) { check_all(random_geometries(12)); }

TEST_P(Swiglu, GatesWhoseExponentialOverflowsStayFinite) {
  for (const DType dtype : kDTypes) {
    EXPECT_TRUE(make(dtype, {2, 512}, false, {-6e4F, -200}).is_right());
    EXPECT_TRUE(make(dtype, {2, 512}, false, {100, 250}).is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Swiglu, testing::ValuesIn(every_path(/*with_cub=*/false)), path_name);

class SwigluLibrary : public Swiglu {};

TEST_P(SwigluLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const Geometry& g : {Geometry{3, 769}, {40, 4864}}) {
    EXPECT_TRUE(make(DType::kBf16, g).gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(make(DType::kBf16, g).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, SwigluLibrary, testing::ValuesIn(library_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(SwigluArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  const auto status = status_with(swiglu, {DType::kBf16, 1, 8, memory.data(), 16, memory.data(), 8});
  EXPECT_EQ(swiglu({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.cols = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.gate_up_stride = 15; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
