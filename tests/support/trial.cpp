#include "tests/support/trial.h"

#include <algorithm>
#include <cmath>

#include "bench/harness/measure/comparison.h"
#include "bench/model/text.h"
#include "tests/support/gpu.h"
#include "tests/support/late_copy.h"

namespace kernelmark::test {

Trial::Trial(bench::Device& device, DType dtype, const std::string& description)
    : device_(device),
      dtype_(dtype),
      description_(bench::to_string(dtype) + " " + description),
      random_(std::hash<std::string>{}(description)) {}

Matrix& Trial::output(std::int64_t rows, std::int64_t cols, Placement placement) {
  return output_of(dtype_, rows, cols, placement);
}

Matrix& Trial::output_of(DType dtype, std::int64_t rows, std::int64_t cols, Placement placement) {
  return matrices_.emplace_back(device_, dtype, rows, cols, cols + placement.padding, placement.offset);
}

Matrix& Trial::input(std::int64_t rows, std::int64_t cols, Range range, Placement placement) {
  Matrix& matrix = input_of(dtype_, rows, cols, placement);
  matrix.fill(random_, range.low, range.high);
  return matrix;
}

Matrix& Trial::input_of(DType dtype, std::int64_t rows, std::int64_t cols, Placement placement) {
  Matrix& matrix = output_of(dtype, rows, cols, placement);
  inputs_.push_back(&matrix);
  return matrix;
}

LaunchOptions Trial::with_workspace(LaunchOptions options, std::int64_t bytes) {
  workspace_ = device_.allocate(bytes);
  device_.fill_bytes(workspace_.get(), 0xff, bytes);
  options.workspace = workspace_.get();
  options.workspace_bytes = bytes;
  return options;
}

void Trial::expect(const Matrix& matrix, std::int64_t depth, const Formula& formula, bench::Precision precision) {
  auto& elements = expectations_.emplace_back(Expectation{&matrix, depth, precision, {}}).elements;
  elements.reserve(matrix.rows() * matrix.cols());
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t col = 0; col < matrix.cols(); ++col) elements.push_back(formula(row, col));
  }
}

testing::AssertionResult Trial::is_right() {
  upload();
  return launch_and_verify();
}

testing::AssertionResult Trial::gives_the_same_bits_from_a_graph() {
  if (auto first = is_right(); !first) return first;
  const auto download = [&] {
    std::vector<std::vector<std::byte>> all;
    all.reserve(expectations_.size());
    for (const Expectation& expectation : expectations_) all.push_back(expectation.matrix->download());
    return all;
  };
  const auto first = download();
  const auto graph = device_.record({[&](cudaStream_t) { return launch_(device_.executor()); }}, /*as_graph=*/true);
  for (int run = 0; run < 5; ++run) {
    upload();
    graph->run();
    if (download() != first) return failure() << "run " << run << " of the graph differs";
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Trial::sees_what_the_preceding_kernel_wrote() {
  if (auto first = is_right(); !first) return first;  // Loading its module would wait for the device.
  for (const Matrix* late : inputs_) {
    upload();
    const bench::Buffer saved = device_.allocate(static_cast<std::int64_t>(late->data_bytes()));
    KERNELMARK_CUDA(cudaMemcpy(saved.get(), late->twin(), late->data_bytes(), cudaMemcpyDefault));
    KERNELMARK_CUDA(cudaMemset(late->twin(), 0, late->data_bytes()));
    KERNELMARK_CUDA(late_copy(late->twin(), saved.get(), late->data_bytes(), device_.executor().stream));
    if (auto result = launch_and_verify(); !result) return result << ", with a late input of width " << late->cols();
  }
  return testing::AssertionSuccess();
}

void Trial::upload() {
  for (Matrix& matrix : matrices_) matrix.upload();
}

testing::AssertionResult Trial::launch_and_verify() {
  if (const cudaError_t status = launch_(device_.executor()); status != cudaSuccess)
    return failure() << cudaGetErrorName(status);
  device_.synchronize();
  for (std::size_t i = 0; i < matrices_.size(); ++i) {
    if (auto result = verify(matrices_[i], i); !result) return result;
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Trial::verify(const Matrix& matrix, std::size_t index) const {
  const auto bytes = matrix.download();
  const auto expectation = std::ranges::find(expectations_, &matrix, &Expectation::matrix);
  if (expectation == expectations_.end())
    return bytes == matrix.bytes() ? testing::AssertionSuccess() : failure() << "changed operand " << index;

  const bench::Tolerance tolerance(matrix.dtype(), expectation->precision, expectation->depth);
  auto expected = expectation->elements.begin();
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t col = 0; col < matrix.cols(); ++col, ++expected) {
      const double actual = matrix.at(bytes, row, col);
      const double allowed = expected->terms == 0 ? 0 : tolerance.element(*expected);
      if (actual == expected->value) continue;
      if (std::isnan(expected->value) ? std::isnan(actual) : std::abs(actual - expected->value) <= allowed) continue;
      return failure() << "operand " << index << " [" << row << ", " << col << "] is " << actual << ", not "
                       << expected->value;
    }
  }
  return matrix.margins_whole(bytes) ? testing::AssertionSuccess() : failure() << "wrote outside operand " << index;
}

testing::AssertionResult Trial::failure() const { return testing::AssertionFailure() << description_ << ": "; }

std::vector<Path> baseline_paths() { return {{"thrust", Path::kThrust}, {"host", Path::kHost}}; }

std::vector<Path> every_path(bool with_cub) {
  std::vector<Path> paths = {{"kernelmark"}, {"portable", Path::kLibrary, {.portable = true}}};
  std::ranges::copy(baseline_paths(), std::back_inserter(paths));
  if (with_cub) paths.push_back({"cub", Path::kCub});
  return paths;
}

std::vector<Path> library_paths() {
  return {{"kernelmark"},
          {"portable", Path::kLibrary, {.pdl = true, .portable = true}},
          {"pdl", Path::kLibrary, {.pdl = true}},
          {"constant_weights", Path::kLibrary, {.pdl = true, .constant_weights = true}}};
}

std::vector<Path> weightless_paths() {
  return {{"kernelmark"}, {"portable", Path::kLibrary, {.portable = true}}, {"pdl", Path::kLibrary, {.pdl = true}}};
}

std::string path_name(const testing::TestParamInfo<Path>& info) { return info.param.name; }

void PathTest::SetUp() {
  if (GetParam().kind != Path::kHost) {
    KERNELMARK_NEEDS_GPU();
  }
  device_ = GetParam().kind == Path::kHost ? bench::open_host() : bench::open_gpu(0);
}

}  // namespace kernelmark::test
