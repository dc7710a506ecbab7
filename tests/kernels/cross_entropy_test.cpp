// Every implementation against the float64 reference, and on the inputs that public kernels have got wrong.
#include <vector>

#include "baselines/logits/cross_entropy_reference.cuh"
#include "baselines/logits/logits.h"
#include "tests/support/geometry.h"

namespace kernelmark::test {
namespace {

class CrossEntropy : public PathTest {
 protected:
  /// Returns the reference's losses, once the implementation has met them and the gradient.
  static std::vector<double> check(Trial& trial, Matrix& logits, const std::vector<std::int64_t>& targets,
                                   CrossEntropyArgs options = {}) {
    Matrix& target_ids = trial.input_of(DType::kInt32, 1, logits.rows());
    for (std::int64_t row = 0; row < logits.rows(); ++row)
      target_ids.set(0, row, static_cast<float>(targets[row % std::ssize(targets)]));
    Matrix& scale = trial.input_of(DType::kFp32, 1, 1);
    scale.set(0, 0, -0.75F);
    Matrix& loss = trial.output_of(DType::kFp32, 1, logits.rows());
    options.options = trial.with_workspace(GetParam().options,
                                           baselines::thrust_cross_entropy_workspace(logits.rows(), logits.cols()));
    const auto args = [&](Side side) {
      return CrossEntropyArgs{logits.dtype(),
                              logits.rows(),
                              logits.cols(),
                              logits.on(side),
                              logits.stride(),
                              static_cast<std::int32_t*>(target_ids.on(side)),
                              static_cast<float*>(loss.on(side)),
                              static_cast<float*>(scale.on(side)),
                              options.ignore_index,
                              options.label_smoothing,
                              options.softcap,
                              options.options};
    };
    const baselines::CrossEntropyReference reference(args(Side::kHost));
    const auto sums = logits.by_row([&](std::int64_t row) { return reference.sums(row, 0, logits.cols()); });
    const bench::Precision precision{.term_error = reference.term_error()};
    trial.expect(
        loss, 1, [&](std::int64_t /*only*/, std::int64_t row) { return reference.loss(row, sums[row]); }, precision);
    trial.expect(
        logits, logits.cols(),
        [&](std::int64_t row, std::int64_t col) { return reference.gradient(row, col, sums[row]); }, precision);
    trial.set_launch(GetParam().bind<CrossEntropyArgs>(args(Side::kTwin), cross_entropy,
                                                       baselines::thrust_cross_entropy, baselines::cub_cross_entropy));
    EXPECT_TRUE(trial.is_right());
    return logits.by_row([&](std::int64_t row) { return reference.loss(row, sums[row]).value; });
  }

  void check_all(const std::vector<Geometry>& geometries, const CrossEntropyArgs& options, Range range = {-8, 8}) {
    for (const Geometry& g : geometries) {
      for (const DType dtype : kDTypes) {
        Trial trial(device(), dtype, g.describe());
        check(trial, trial.input(g.rows, g.cols, range, g.of[0]), {g.cols - 1, options.ignore_index, 0, g.cols / 2},
              options);
      }
    }
  }
};

TEST_P(CrossEntropy, OddWidthsLeaveTheNextRowAlone) { check_all(odd_widths(), {}); }

TEST_P(CrossEntropy, ServesEveryMisalignment) { check_all(misalignments(1), {.label_smoothing = 0.1F}); }

TEST_P(CrossEntropy, RandomShapesAndStrides) {
  check_all(random_geometries(4), {.ignore_index = 1, .label_smoothing = 0.2F, .softcap = 5});
}

TEST_P(CrossEntropy, ASoftcapBearsLargeLogits) { check_all({{4, 264}}, {.softcap = 30}, {-6e4F, 6e4F}); }

TEST_P(CrossEntropy, ATargetInARaggedLastTileOrInAnotherShard) {
  for (const auto& [cols, log_cols] : {std::pair{129920, 11.774674}, {50257, 10.824905}}) {
    Trial trial(device(), DType::kBf16, "zeros");
    for (const double loss : check(trial, trial.input(3, cols, {0, 0}), {cols - 1, cols, -7}))
      EXPECT_NEAR(loss, log_cols, 1e-6);
  }
}

TEST_P(CrossEntropy, AnIgnoredRowWithSmoothing) {
  Trial trial(device(), DType::kFp32, "ignored");
  Matrix& logits = trial.input(2, 2, {0, 0});
  logits.set(1, 1, std::log(3.0F));
  const std::vector<double> losses = check(trial, logits, {-100, 1}, {.label_smoothing = 0.1F});
  EXPECT_EQ(losses[0], 0);
  EXPECT_NEAR(losses[1], 0.342613, 1e-6);
  EXPECT_EQ(logits.at(logits.download(), 0, 1), 0);
  EXPECT_NEAR(logits.at(logits.download(), 1, 1), (0.75 - 0.95) * -0.75, 1e-6);
}

TEST_P(CrossEntropy, MaskedLogitsAddNothing) {
  Trial trial(device(), DType::kFp16, "masked");
  Matrix& logits = trial.input(1, 2000, {-kInfinity, -kInfinity});
  logits.set(0, 1998, 3);
  logits.set(0, 1999, 3);
  EXPECT_NEAR(check(trial, logits, {1999})[0], std::log(2.0), 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Paths, CrossEntropy, testing::ValuesIn(every_path(/*with_cub=*/true)), path_name);

class CrossEntropyLibrary : public CrossEntropy {};

TEST_P(CrossEntropyLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t cols : {769, 20001}) {
    Trial trial(device(), DType::kBf16, std::to_string(cols));
    check(trial, trial.input(3, cols, {-8, 8}), {cols - 1, -100, 9}, {.label_smoothing = 0.1F});
    EXPECT_TRUE(trial.gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(trial.sees_what_the_preceding_kernel_wrote());
  }
}

TEST_P(CrossEntropyLibrary, ARowMayOutgrowSharedMemory) { check_all({{4, 1'000'003}}, {}); }

INSTANTIATE_TEST_SUITE_P(Paths, CrossEntropyLibrary, testing::ValuesIn(weightless_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(CrossEntropyArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  float number = 0;
  const std::int32_t target = 0;
  const auto status = status_with(cross_entropy, {DType::kBf16, 1, 2, &number, 2, &target, &number});
  EXPECT_EQ(cross_entropy({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.cols = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.logits_stride = 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.targets = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.label_smoothing = 10; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.softcap = NAN; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
