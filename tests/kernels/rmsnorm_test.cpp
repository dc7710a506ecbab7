// Every implementation of both ops, on every path, against the float64 reference.
#include "kernelmark/rmsnorm.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <string>

#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rmsnorm/thrust.h"
#include "bench/harness/device/cuda_handles.h"
#include "bench/harness/measure/comparison.h"
#include "bench/model/text.h"
#include "kernels/common/row_layout.h"
#include "tests/support/gpu.h"
#include "tests/support/late_copy.h"
#include "tests/support/matrix.h"

namespace kernelmark::test {
namespace {

using baselines::Executor;

constexpr std::array kDTypes = {DType::kFp16, DType::kBf16, DType::kFp32};

struct Path {
  std::string name;
  std::function<cudaError_t(const RmsNormArgs&, Executor)> norm;
  std::function<cudaError_t(const AddRmsNormArgs&, Executor)> add_norm;
  LaunchOptions options{};
  bool on_gpu = true;
};

template <class Args>
auto on_stream(cudaError_t (*launch)(const Args&, cudaStream_t)) {
  return [launch](const Args& args, Executor executor) { return launch(args, executor.stream); };
}

Path library(const std::string& name, LaunchOptions options) {
  return {name, on_stream(rmsnorm), on_stream(add_rmsnorm), options};
}

enum class Form { kPlain, kInPlace, kAdd };

struct Geometry {
  std::int64_t rows = 1;
  std::int64_t cols = 1;
  // In elements. `other` is y or the residual.
  std::int64_t x_padding = 0;
  std::int64_t other_padding = 0;
  std::int64_t x_offset = 0;
  std::int64_t other_offset = 0;
  std::int64_t weight_offset = 0;
  float low = -2;
  float high = 2;
};

/// One launch's operands.
class Trial {
 public:
  Trial(bench::Device& device, const Path& path, Form form, DType dtype, const Geometry& g)
      : device_(device),
        path_(path),
        form_(form),
        dtype_(dtype),
        g_(g),
        x_(device, dtype, g.rows, g.cols, g.cols + g.x_padding, g.x_offset),
        other_(device, dtype, g.rows, g.cols, g.cols + g.other_padding, g.other_offset),
        weight_(device, dtype, 1, g.cols, g.cols, g.weight_offset),
        workspace_bytes_(baselines::thrust_rmsnorm_workspace(g.rows, g.cols)),
        workspace_(device.allocate(workspace_bytes_)) {
    std::mt19937 random(static_cast<unsigned>(g.rows * 31 + g.cols));
    x_.fill(random, g.low, g.high);
    weight_.fill(random, -1.5F, 1.5F);
    if (form == Form::kAdd) other_.fill(random, -1, 1);
    upload();
  }

  std::array<Matrix*, 3> operands() { return {&x_, &other_, &weight_}; }

  void upload() {
    for (Matrix* matrix : operands()) matrix->upload();
  }

  cudaError_t launch() {
    LaunchOptions options = path_.options;
    options.workspace = workspace_.get();
    options.workspace_bytes = workspace_bytes_;
    if (form_ == Form::kAdd) {
      return path_.add_norm({dtype_, g_.rows, g_.cols, x_.twin(), x_.stride(), other_.twin(), other_.stride(),
                             weight_.twin(), kEps, options},
                            device_.executor());
    }
    return path_.norm({dtype_, g_.rows, g_.cols, x_.twin(), x_.stride(), weight_.twin(), output().twin(),
                       output().stride(), kEps, options},
                      device_.executor());
  }

  Matrix& output() { return form_ == Form::kPlain ? other_ : x_; }

  testing::AssertionResult is_right() {
    device_.synchronize();
    const auto reference =
        form_ == Form::kAdd
            ? baselines::RmsNormReference(AddRmsNormArgs{dtype_, g_.rows, g_.cols, x_.host(), x_.stride(),
                                                         other_.host(), other_.stride(), weight_.host(), kEps})
            : baselines::RmsNormReference(
                  RmsNormArgs{dtype_, g_.rows, g_.cols, x_.host(), x_.stride(), weight_.host(), nullptr, 0, kEps});
    const auto out = output().download();
    const auto residual = other_.download();
    const bench::Tolerance tolerance(dtype_, {}, g_.cols);
    for (std::int64_t row = 0; row < g_.rows; ++row) {
      const double rms = reference.rms(row);
      for (std::int64_t col = 0; col < g_.cols; ++col) {
        const double expected = reference.output(row, col, rms);
        const double actual = output().at(out, row, col);
        if (!(std::abs(actual - expected) <= tolerance.element({expected, std::abs(expected)}))) {
          return failure() << "[" << row << ", " << col << "] is " << actual << ", not " << expected;
        }
        if (form_ == Form::kAdd &&
            other_.at(residual, row, col) != baselines::round_to(dtype_, static_cast<float>(reference.sum(row, col)))) {
          return failure() << "residual[" << row << ", " << col << "] is not the rounded sum";
        }
      }
    }
    if (!output().margins_whole(out) || !other_.margins_whole(residual)) return failure() << "wrote outside the rows";
    if (weight_.download() != weight_.bytes()) return failure() << "changed the weights";
    if (form_ == Form::kPlain && x_.download() != x_.bytes()) return failure() << "changed x";
    return testing::AssertionSuccess();
  }

 private:
  static constexpr float kEps = 1e-3F;

  [[nodiscard]] testing::AssertionResult failure() const {
    return testing::AssertionFailure() << bench::to_string(dtype_) << " form " << static_cast<int>(form_) << ", "
                                       << g_.rows << " x " << g_.cols << ", strides " << x_.stride() << " and "
                                       << other_.stride() << ": ";
  }

  bench::Device& device_;
  const Path& path_;
  Form form_;
  DType dtype_;
  Geometry g_;
  Matrix x_;
  Matrix other_;
  Matrix weight_;
  std::int64_t workspace_bytes_;
  bench::Buffer workspace_;
};

class RmsNorm : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override {
    if (GetParam().on_gpu) {
      KERNELMARK_NEEDS_GPU();
    }
    device_ = GetParam().on_gpu ? bench::open_gpu(0) : bench::open_host();
  }

  bench::Device& device() { return *device_; }

  void check(Form form, DType dtype, const Geometry& geometry) {
    Trial trial(device(), GetParam(), form, dtype, geometry);
    ASSERT_EQ(trial.launch(), cudaSuccess);
    EXPECT_TRUE(trial.is_right());
  }

  void check_all(const Geometry& geometry) {
    for (const DType dtype : kDTypes) {
      for (const Form form : {Form::kPlain, Form::kInPlace, Form::kAdd}) check(form, dtype, geometry);
    }
  }

 private:
  std::unique_ptr<bench::Device> device_;
};

TEST_P(RmsNorm, OddWidthsLeaveTheNextRowAlone) {
  check_all({.rows = 7, .cols = 769});
  check_all({.rows = 2, .cols = 513});
  check_all({.rows = 3, .cols = 1});
}

TEST_P(RmsNorm, ServesEveryMisalignment) {
  check_all({.rows = 5, .cols = 4096, .x_offset = 1});
  check_all({.rows = 5, .cols = 4096, .other_offset = 1});
  check_all({.rows = 5, .cols = 4096, .weight_offset = 1});
  check_all({.rows = 5, .cols = 4096, .x_padding = 3});
  check_all({.rows = 5, .cols = 4096, .other_padding = 3});
  check_all({.rows = 5, .cols = 512, .x_padding = 64, .other_padding = 8});
}

TEST_P(RmsNorm, ServesWideRows) {
  check_all({.rows = 3, .cols = 16384});
  check_all({.rows = 2, .cols = 262144});
}

TEST_P(RmsNorm, SumsLargeSquaresInFp32) {
  check(Form::kPlain, DType::kFp16, {.rows = 4, .cols = 4096, .low = 5.9e4F, .high = 6.1e4F});
  check(Form::kAdd, DType::kFp16, {.rows = 4, .cols = 4097, .low = -6.1e4F, .high = -5.9e4F});
}

TEST_P(RmsNorm, RowsOfZerosStayZero) { check_all({.rows = 3, .cols = 128, .low = 0, .high = 0}); }

TEST_P(RmsNorm, NoRowsIsSuccess) { check_all({.rows = 0, .cols = 4096}); }

TEST_P(RmsNorm, RandomShapesAndStrides) {
  std::mt19937 random(2026);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (int i = 0; i < 150; ++i) {
    const std::int64_t unit = below(3) == 0 ? 1 : 8;
    const std::int64_t cols = unit * (1 + below(std::int64_t{2} << below(13)));
    const Geometry geometry{.rows = 1 + below(1 + (1 << 17) / (cols + 64)),
                            .cols = cols,
                            .x_padding = unit * below(3),
                            .other_padding = unit * below(3),
                            .x_offset = unit * below(2),
                            .other_offset = unit * below(2),
                            .weight_offset = unit * below(2)};
    check(static_cast<Form>(i % 3), kDTypes.at(i / 3 % 3), geometry);
  }
}

std::string path_name(const testing::TestParamInfo<Path>& info) { return info.param.name; }

INSTANTIATE_TEST_SUITE_P(
    Paths, RmsNorm,
    testing::Values(library("kernelmark", {}), library("portable", {.portable = true}),
                    Path{"cub", on_stream(baselines::cub_rmsnorm), on_stream(baselines::cub_add_rmsnorm)},
                    Path{"thrust", baselines::thrust_rmsnorm, baselines::thrust_add_rmsnorm},
                    Path{"host", baselines::thrust_rmsnorm, baselines::thrust_add_rmsnorm, {}, /*on_gpu=*/false}),
    path_name);

// What the kernel library promises beyond a right result.
class RmsNormLibrary : public RmsNorm {};

TEST_P(RmsNormLibrary, EveryLayoutAtItsEdges) {
  for (const detail::RowLayout& layout : detail::kRowLayouts) {
    // Past the grid that a layout for latency takes, so that the one after it runs too.
    const std::int64_t many = layout.max_blocks_per_sm * device().info().sm_count / layout.cluster + 3;
    for (const DType dtype : kDTypes) {
      const std::int64_t vector = detail::kVectorBytes / size_of(dtype);
      for (const Form form : {Form::kPlain, Form::kAdd}) {
        check(form, dtype, {.rows = 3, .cols = layout.capacity() * vector});
        check(form, dtype, {.rows = many, .cols = (layout.capacity() / 2 + 1) * vector, .x_padding = vector});
      }
    }
  }
}

TEST_P(RmsNormLibrary, EnoughRowsToPrefetch) {
  check(Form::kPlain, DType::kBf16, {.rows = 40001, .cols = 128, .x_padding = 8});
  check(Form::kAdd, DType::kFp32, {.rows = 201, .cols = 7168, .other_padding = 16});
}

TEST_P(RmsNormLibrary, GivesTheSameBitsFromAGraph) {
  for (const std::int64_t cols : {128, 769, 4096, 16384}) {
    Trial trial(device(), GetParam(), Form::kAdd, DType::kFp32, {.rows = 37, .cols = cols});
    ASSERT_EQ(trial.launch(), cudaSuccess);
    ASSERT_TRUE(trial.is_right());
    const auto first = trial.output().download();
    const auto graph = device().record({[&](cudaStream_t) { return trial.launch(); }}, /*as_graph=*/true);
    for (int run = 0; run < 5; ++run) {
      trial.upload();
      graph->run();
      EXPECT_TRUE(trial.output().download() == first) << cols;
    }
  }
}

TEST_P(RmsNormLibrary, SeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t cols : {128, 769, 4096, 16384}) {
    for (const Form form : {Form::kPlain, Form::kAdd}) {
      for (std::size_t operand = 0; operand < (GetParam().options.constant_weights ? 2U : 3U); ++operand) {
        Trial trial(device(), GetParam(), form, DType::kBf16, {.rows = 3, .cols = cols});
        ASSERT_EQ(trial.launch(), cudaSuccess);  // Loading its module would wait for the device.
        trial.upload();
        const Matrix& late = *trial.operands().at(operand);
        const bench::Buffer saved = device().allocate(static_cast<std::int64_t>(late.data_bytes()));
        KERNELMARK_CUDA(cudaMemcpy(saved.get(), late.twin(), late.data_bytes(), cudaMemcpyDefault));
        KERNELMARK_CUDA(cudaMemset(late.twin(), 0, late.data_bytes()));
        KERNELMARK_CUDA(late_copy(late.twin(), saved.get(), late.data_bytes(), device().executor().stream));
        ASSERT_EQ(trial.launch(), cudaSuccess);
        EXPECT_TRUE(trial.is_right()) << "operand " << operand;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, RmsNormLibrary,
                         testing::Values(library("kernelmark", {}),
                                         library("portable", {.pdl = true, .portable = true}),
                                         library("pdl", {.pdl = true}),
                                         library("constant_weights", {.pdl = true, .constant_weights = true})),
                         path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(RmsNormArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  const RmsNormArgs good{DType::kBf16, 1, 8, memory.data(), 8, memory.data(), memory.data(), 8};
  const auto status_with = [&](const std::function<void(RmsNormArgs&)>& change) {
    RmsNormArgs args = good;
    change(args);
    return rmsnorm(args, nullptr);
  };
  EXPECT_EQ(rmsnorm({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(add_rmsnorm({.rows = 8, .cols = 0}, nullptr), cudaSuccess);
  EXPECT_EQ(status_with([](auto& a) { a.rows = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.x_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.y_stride = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.weight = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([&](auto& a) { a.y = memory.data() + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.eps = std::numeric_limits<float>::quiet_NaN(); }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.dtype = static_cast<DType>(9); }), cudaErrorInvalidValue);
  EXPECT_EQ(add_rmsnorm({DType::kBf16, 1, 8, memory.data(), 8, memory.data(), 8, memory.data()}, nullptr),
            cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
