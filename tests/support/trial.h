// One launch of an op on operands with NaNs all round them, and what it must leave behind.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "baselines/common/expected.h"
#include "bench/harness/precision.h"
#include "kernelmark/launch_options.h"
#include "tests/support/matrix.h"

namespace kernelmark::test {

using baselines::Executor;
using baselines::Expected;

inline constexpr std::array kDTypes = {DType::kFp16, DType::kBf16, DType::kFp32};
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// In elements.
struct Placement {
  std::int64_t padding = 0;  ///< After each row.
  std::int64_t offset = 0;   ///< From an aligned address.
};

struct Range {
  float low;
  float high;
};

class Trial {
 public:
  /// NaN stands for any NaN. Where there are no terms, the value must be met exactly.
  using Formula = std::function<Expected(std::int64_t row, std::int64_t col)>;

  /// `description` starts every failure's message.
  Trial(bench::Device& device, DType dtype, const std::string& description);

  /// All NaN.
  Matrix& output(std::int64_t rows, std::int64_t cols, Placement placement = {});

  Matrix& output_of(DType dtype, std::int64_t rows, std::int64_t cols, Placement placement = {});

  Matrix& input(std::int64_t rows, std::int64_t cols, Range range, Placement placement = {});

  /// Of another dtype than the trial's, and for the caller to fill.
  Matrix& input_of(DType dtype, std::int64_t rows, std::int64_t cols, Placement placement = {});

  /// An input that the caller promises no kernel in flight to be writing.
  void declare_constant(const Matrix& matrix) { std::erase(inputs_, &matrix); }

  LaunchOptions with_workspace(LaunchOptions options, std::int64_t bytes);

  /// A matrix without a formula must not change at all. `depth` is the number of terms in the longest sum.
  void expect(const Matrix& matrix, std::int64_t depth, const Formula& formula, bench::Precision precision = {});

  void set_launch(std::function<cudaError_t(Executor)> launch) { launch_ = std::move(launch); }

  testing::AssertionResult is_right();

  testing::AssertionResult gives_the_same_bits_from_a_graph();

  /// With each input in turn written by the preceding kernel, long after that has let this one start.
  testing::AssertionResult sees_what_the_preceding_kernel_wrote();

 private:
  struct Expectation {
    const Matrix* matrix;
    std::int64_t depth;
    bench::Precision precision;
    std::vector<Expected> elements;
  };

  void upload();
  testing::AssertionResult launch_and_verify();
  [[nodiscard]] testing::AssertionResult verify(const Matrix& matrix, std::size_t index) const;
  [[nodiscard]] testing::AssertionResult failure() const;

  bench::Device& device_;
  DType dtype_;
  std::string description_;
  std::mt19937 random_;
  std::deque<Matrix> matrices_;
  std::vector<const Matrix*> inputs_;
  std::vector<Expectation> expectations_;
  bench::Buffer workspace_{nullptr, nullptr};
  std::function<cudaError_t(Executor)> launch_;
};

/// One way to run a family's ops.
struct Path {
  enum Kind { kLibrary, kCub, kThrust, kHost };

  std::string name;
  Kind kind = kLibrary;
  LaunchOptions options{};

  template <class Args>
  using OnStream = cudaError_t (*)(const Args&, cudaStream_t);

  template <class Args>
  [[nodiscard]] std::function<cudaError_t(Executor)> bind(const Args& args, OnStream<Args> library,
                                                          cudaError_t (*thrust)(const Args&, Executor),
                                                          OnStream<Args> cub = nullptr) const {
    const OnStream<Args> on_stream = kind == kLibrary ? library : kind == kCub ? cub : nullptr;
    return [=](Executor executor) {
      return on_stream != nullptr ? on_stream(args, executor.stream) : thrust(args, executor);
    };
  }
};

/// The library, tuned and portable, and the baselines.
std::vector<Path> every_path(bool with_cub);

/// The baseline that is written once, on the GPU and on the host.
std::vector<Path> baseline_paths();

/// The library under each of its options.
std::vector<Path> library_paths();

/// The same for an op that has no weights.
std::vector<Path> weightless_paths();

std::string path_name(const testing::TestParamInfo<Path>& info);

class PathTest : public testing::TestWithParam<Path> {
 protected:
  void SetUp() override;

  bench::Device& device() { return *device_; }

 private:
  std::unique_ptr<bench::Device> device_;
};

/// What an op returns for `good` arguments with one change.
template <class Args>
auto status_with(cudaError_t (*op)(const Args&, cudaStream_t), const Args& good) {
  return [=](const std::function<void(Args&)>& change) {
    Args args = good;
    change(args);
    return op(args, nullptr);
  };
}

}  // namespace kernelmark::test
