// Every implementation of both directions, on every path, against the float64 reference.
#include "baselines/softmax/softmax.h"

#include <cmath>
#include <limits>

#include "baselines/softmax/reference.cuh"
#include "kernels/softmax/choose_launch.h"
#include "tests/support/geometry.h"

namespace kernelmark::test {
namespace {

/// Part of a warp, a block, a cluster, the unaligned path, and too wide for registers.
constexpr std::array<std::int64_t, 6> kWidthOfEachKind = {64, 4096, 100000, 769, 100001, 262144};

enum class SoftmaxForm { kForward, kForwardInPlace, kBackward, kBackwardInPlace };
constexpr std::array kSoftmaxForms = {SoftmaxForm::kForward, SoftmaxForm::kForwardInPlace, SoftmaxForm::kBackward,
                                      SoftmaxForm::kBackwardInPlace};

/// A geometry places the first input, the output, and dy.
class Softmax : public PathTest {
 protected:
  Trial make(SoftmaxForm form, DType dtype, const Geometry& g) {
    if (form == SoftmaxForm::kForward || form == SoftmaxForm::kForwardInPlace)
      return forward(
          dtype, g, {-8, 8}, [](Matrix&) {}, form == SoftmaxForm::kForwardInPlace);
    Trial trial(device(), dtype, "backward " + g.describe());
    Matrix& y = trial.input(g.rows, g.cols, {0, 2 / static_cast<float>(g.cols)}, g.of[0]);
    Matrix& dy = trial.input(g.rows, g.cols, {-8, 24}, g.of[2]);
    Matrix& dx = form == SoftmaxForm::kBackwardInPlace ? dy : trial.output(g.rows, g.cols, g.of[1]);
    const LaunchOptions options = options_for(trial, g);
    const auto args = [&](Side side) {
      return SoftmaxBwdArgs{dtype,       g.rows,      g.cols,      y.on(side),  y.stride(),
                            dy.on(side), dy.stride(), dx.on(side), dx.stride(), options};
    };
    const baselines::SoftmaxBwdReference reference(args(Side::kHost));
    const auto dot = y.by_row([&](std::int64_t row) { return reference.dot(row); });
    trial.expect(dx, g.cols, [&](std::int64_t row, std::int64_t col) { return reference.dx(row, col, dot[row]); });
    trial.set_launch(
        GetParam().bind(args(Side::kTwin), softmax_bwd, baselines::thrust_softmax_bwd, baselines::cub_softmax_bwd));
    return trial;
  }

  /// `change` alters the random x. A `formula` replaces the reference.
  Trial forward(DType dtype, const Geometry& g, Range range, const std::function<void(Matrix&)>& change,
                bool in_place = false, const Trial::Formula& formula = {}) {
    Trial trial(device(), dtype, "forward " + g.describe());
    Matrix& x = trial.input(g.rows, g.cols, range, g.of[0]);
    change(x);
    Matrix& y = in_place ? x : trial.output(g.rows, g.cols, g.of[1]);
    const LaunchOptions options = options_for(trial, g);
    const auto args = [&](Side side) {
      return SoftmaxArgs{dtype, g.rows, g.cols, x.on(side), x.stride(), y.on(side), y.stride(), options};
    };
    const baselines::SoftmaxReference reference(args(Side::kHost));
    const auto max = x.by_row([&](std::int64_t row) { return reference.max(row); });
    const auto sum = x.by_row([&](std::int64_t row) { return reference.sum(row, max[row]); });
    trial.expect(y, g.cols, [&](std::int64_t row, std::int64_t col) {
      return formula ? formula(row, col) : reference.output(row, col, max[row], sum[row]);
    });
    trial.set_launch(GetParam().bind(args(Side::kTwin), softmax, baselines::thrust_softmax, baselines::cub_softmax));
    return trial;
  }

  void check_all(const std::vector<Geometry>& geometries) {
    for (const Geometry& g : geometries) {
      for (const DType dtype : kDTypes) {
        for (const SoftmaxForm form : kSoftmaxForms) EXPECT_TRUE(make(form, dtype, g).is_right());
      }
    }
  }

 private:
  static LaunchOptions options_for(Trial& trial, const Geometry& g) {
    return trial.with_workspace(GetParam().options, baselines::thrust_softmax_workspace(g.rows, g.cols));
  }
};

TEST_P(Softmax, OddWidthsLeaveTheNextRowAlone) { check_all(odd_widths()); }

TEST_P(Softmax, ServesEveryMisalignment) { check_all(misalignments(3)); }

TEST_P(Softmax, ServesWideRows) {
  check_all({{2, 262144}, {2, 50257}});
  // More than a cluster's shared memory holds.
  for (const SoftmaxForm form : {SoftmaxForm::kForwardInPlace, SoftmaxForm::kBackward}) {
    EXPECT_TRUE(make(form, DType::kFp32, {1, 600000}).is_right());
    EXPECT_TRUE(make(form, DType::kFp32, {1, 600001}).is_right());
  }
}

TEST_P(Softmax, NoRowsIsSuccess) { check_all({{0, 4096}}); }

TEST_P(Softmax, MasksGiveOneWhereOneIsLeftAndZerosWhereNoneIs) {
  for (const std::int64_t cols : kWidthOfEachKind) {
    const auto mask = [&](Matrix& x) { x.set(0, cols / 2, -3); };
    const auto one_hot = [&](std::int64_t row, std::int64_t col) {
      return row == 0 && col == cols / 2 ? Expected{1, 1} : Expected{0, 0};
    };
    for (const DType dtype : kDTypes)
      EXPECT_TRUE(forward(dtype, {2, cols}, {-kInfinity, -kInfinity}, mask, false, one_hot).is_right());
  }
}

TEST_P(Softmax, VeryNegativeRowsAreDistributions) {
  for (const std::int64_t cols : kWidthOfEachKind) {
    for (const DType dtype : kDTypes) EXPECT_TRUE(forward(dtype, {1, cols}, {-6e4F, -5e4F}, [](Matrix&) {}).is_right());
    // The mask of many frameworks: the lowest finite value, over a whole row and over all but the highest.
    constexpr float kLowest = std::numeric_limits<float>::lowest();
    EXPECT_TRUE(
        forward(DType::kFp32, {2, cols}, {kLowest, kLowest}, [](Matrix& x) { x.set(1, 5, -kLowest); }).is_right());
  }
}

TEST_P(Softmax, NanOrInfinitySpoilsItsOwnRowAndNoOther) {
  for (const std::int64_t cols : kWidthOfEachKind) {
    const auto spoil = [&](Matrix& x) {
      x.set(0, cols - 1, std::nanf(""));
      x.set(2, 1, kInfinity);
    };
    EXPECT_TRUE(forward(DType::kBf16, {3, cols}, {-8, 8}, spoil).is_right());
  }
}

TEST_P(Softmax, RandomShapesAndStrides) {
  std::size_t i = 0;
  for (const Geometry& g : random_geometries(144)) {
    EXPECT_TRUE(make(kSoftmaxForms.at(i % 4), kDTypes.at(i / 4 % 3), g).is_right());
    ++i;
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Softmax, testing::ValuesIn(every_path(/*with_cub=*/true)), path_name);

// What the kernel library promises beyond a right result.
class SoftmaxLibrary : public Softmax {};

TEST_P(SoftmaxLibrary, EveryLayoutAtItsEdges) {
  for (const DType dtype : kDTypes) {
    for (const Geometry& g : layout_edges(detail::kSoftmaxLayouts, dtype, device().info().sm_count))
      EXPECT_TRUE(make(SoftmaxForm::kForward, dtype, g).is_right());
    for (const Geometry& g : layout_edges(detail::kSoftmaxBwdLayouts, dtype, device().info().sm_count))
      EXPECT_TRUE(make(SoftmaxForm::kBackward, dtype, g).is_right());
  }
}

TEST_P(SoftmaxLibrary, EveryPeeledLayoutAtItsEdges) {
  for (const DType dtype : kDTypes) {
    for (const auto& geometries : {peeled_edges(dtype), narrow_odd_widths()}) {
      for (const Geometry& g : geometries) EXPECT_TRUE(make(SoftmaxForm::kForward, dtype, g).is_right());
    }
  }
}

TEST_P(SoftmaxLibrary, EnoughRowsToPrefetch) {
  EXPECT_TRUE(make(SoftmaxForm::kForward, DType::kFp32, {2101, 769}).is_right());
  EXPECT_TRUE(make(SoftmaxForm::kForwardInPlace, DType::kFp32, {301, 7168, {{{.padding = 8}}}}).is_right());
}

TEST_P(SoftmaxLibrary, ASmallCaseOfEachKernel) {
  for (const Geometry& g : {Geometry{3, 4096}, {1, 8192}, {3, 1001}, {1, 12289}, {1, 8192, {{{.offset = 1}}}}}) {
    for (const SoftmaxForm form : {SoftmaxForm::kForward, SoftmaxForm::kBackward})
      EXPECT_TRUE(make(form, DType::kBf16, g).is_right());
  }
}

TEST_P(SoftmaxLibrary, GivesTheSameBitsFromAGraph) {
  for (const std::int64_t cols : kWidthOfEachKind) {
    for (const SoftmaxForm form : {SoftmaxForm::kForward, SoftmaxForm::kBackward})
      EXPECT_TRUE(make(form, DType::kFp32, {3, cols}).gives_the_same_bits_from_a_graph());
  }
}

TEST_P(SoftmaxLibrary, SeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t cols : kWidthOfEachKind) {
    for (const SoftmaxForm form : {SoftmaxForm::kForward, SoftmaxForm::kBackward})
      EXPECT_TRUE(make(form, DType::kBf16, {1, cols}).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, SoftmaxLibrary, testing::ValuesIn(library_paths()), path_name);

TEST(SoftmaxLaunch, AWideRowIsCoveredAndStagedWhereItFits) {
  for (const detail::DeviceTraits device :
       {detail::DeviceTraits{132, true, true, 227 << 10}, {84, false, false, 99 << 10}}) {
    for (const std::int64_t rows : {1, 1000}) {
      for (std::int64_t width = 1; width < 400000; width += 1 + width / 7) {
        const detail::Walk walk = detail::choose_walk(rows, width, 16, 4, device);
        const std::int64_t slice = detail::slice_of(width, walk.cluster);
        ASSERT_GE(slice * walk.cluster, width);
        ASSERT_LE(walk.cluster, device.hopper ? detail::kMaxCluster : 1);
        ASSERT_TRUE(walk.threads > 0 && walk.threads <= detail::kMaxBlockThreads && walk.threads % 32 == 0);
        ASSERT_LT(detail::staged_bytes(slice * 16, device), device.shared_bytes_per_block);
        if (width * 16 <= (device.hopper ? 8 * 220 : 94) << 10) {
          ASSERT_EQ(detail::staged_bytes(slice * 16, device), slice * 16) << width;
        }
      }
    }
  }
}

// These return before they touch CUDA, so they need no GPU.
TEST(SoftmaxArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  char* any = memory.data();
  const auto forward = status_with(softmax, {DType::kBf16, 1, 8, any, 8, any, 8});
  const auto backward = status_with(softmax_bwd, {DType::kBf16, 1, 8, any, 8, any, 8, any, 8});
  EXPECT_EQ(softmax({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(softmax_bwd({.rows = 8, .cols = 0}, nullptr), cudaSuccess);
  EXPECT_EQ(forward([](auto& a) { a.rows = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(forward([](auto& a) { a.cols = a.x_stride = a.y_stride = std::int64_t{1} << 31; }), cudaErrorInvalidValue);
  EXPECT_EQ(forward([](auto& a) { a.y_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(forward([&](auto& a) { a.x = any + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(forward([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
  EXPECT_EQ(backward([](auto& a) { a.dy = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(backward([](auto& a) { a.dx_stride = 0; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
