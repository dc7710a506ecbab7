// Every implementation of the three ops, on every path, against the float64 reference.
#include "kernelmark/rmsnorm.h"

#include <limits>

#include "baselines/rmsnorm/cub.h"
#include "baselines/rmsnorm/reference.cuh"
#include "baselines/rmsnorm/thrust.h"
#include "kernels/rmsnorm/bwd_layouts.h"
#include "tests/support/geometry.h"

namespace kernelmark::test {
namespace {

constexpr float kEps = 1e-3F;

enum class Form { kPlain, kInPlace, kAdd, kBackward, kBackwardInPlace };

/// A geometry places x; y, the residual or dy; the weight and dw; and dx.
class RmsNorm : public PathTest {
 protected:
  Trial make(Form form, DType dtype, const Geometry& g, Range range = {-2, 2}) {
    Trial trial(device(), dtype, fmt::format("form {}, {}", static_cast<int>(form), g.describe()));
    Matrix& x = trial.input(g.rows, g.cols, range, g.of[0]);
    Matrix& weight = trial.input(1, g.cols, {-1.5F, 1.5F}, g.of[2]);
    if (GetParam().options.constant_weights) trial.declare_constant(weight);
    if (form == Form::kAdd) {
      add_first(trial, x, trial.input(g.rows, g.cols, {-1, 1}, g.of[1]), weight);
    } else if (form == Form::kPlain || form == Form::kInPlace) {
      forward(trial, x, weight, form == Form::kInPlace ? x : trial.output(g.rows, g.cols, g.of[1]));
    } else {
      Matrix& dy = trial.input(g.rows, g.cols, {-1, 2}, g.of[1]);
      Matrix& dx = form == Form::kBackwardInPlace ? dy : trial.output(g.rows, g.cols, g.of[3]);
      backward(trial, x, weight, dy, dx, trial.output(1, g.cols, g.of[2]));
    }
    return trial;
  }

  void check_all(const std::vector<Geometry>& geometries, Range range = {-2, 2}) {
    for (const Geometry& g : geometries) {
      for (const DType dtype : kDTypes) {
        for (const Form form : forms()) EXPECT_TRUE(make(form, dtype, g, range).is_right());
      }
    }
  }

  static std::vector<Form> forms() {
    if (GetParam().kind == Path::kCub) return {Form::kPlain, Form::kInPlace, Form::kAdd};
    return {Form::kPlain, Form::kInPlace, Form::kAdd, Form::kBackward, Form::kBackwardInPlace};
  }

 private:
  static void expect_normalised(Trial& trial, const Matrix& y, const baselines::RmsNormReference& reference) {
    const auto rms = y.by_row([&](std::int64_t row) { return reference.rms(row); });
    trial.expect(y, y.cols(), [&](std::int64_t row, std::int64_t col) {
      const double value = reference.output(row, col, rms[row]);
      return Expected{value, std::abs(value)};
    });
  }

  static LaunchOptions forward_options(Trial& trial, const Matrix& x) {
    return trial.with_workspace(GetParam().options, baselines::thrust_rmsnorm_workspace(x.rows(), x.cols()));
  }

  static void forward(Trial& trial, Matrix& x, Matrix& weight, Matrix& y) {
    const LaunchOptions options = forward_options(trial, x);
    const auto args = [&](Side side) {
      return RmsNormArgs{x.dtype(),       x.rows(),   x.cols(),   x.on(side), x.stride(),
                         weight.on(side), y.on(side), y.stride(), kEps,       options};
    };
    expect_normalised(trial, y, baselines::RmsNormReference(args(Side::kHost)));
    trial.set_launch(GetParam().bind(args(Side::kTwin), rmsnorm, baselines::thrust_rmsnorm, baselines::cub_rmsnorm));
  }

  static void add_first(Trial& trial, Matrix& x, Matrix& residual, Matrix& weight) {
    const LaunchOptions options = forward_options(trial, x);
    const auto args = [&](Side side) {
      return AddRmsNormArgs{x.dtype(),         x.rows(),          x.cols(),        x.on(side), x.stride(),
                            residual.on(side), residual.stride(), weight.on(side), kEps,       options};
    };
    const baselines::RmsNormReference reference(args(Side::kHost));
    expect_normalised(trial, x, reference);
    trial.expect(residual, 1, [&](std::int64_t row, std::int64_t col) {
      return Expected{baselines::round_to(x.dtype(), static_cast<float>(reference.sum(row, col))), 0};
    });
    trial.set_launch(
        GetParam().bind(args(Side::kTwin), add_rmsnorm, baselines::thrust_add_rmsnorm, baselines::cub_add_rmsnorm));
  }

  static void backward(Trial& trial, Matrix& x, Matrix& weight, Matrix& dy, Matrix& dx, Matrix& dw) {
    const std::int64_t bytes = GetParam().kind == Path::kLibrary
                                   ? static_cast<std::int64_t>(rmsnorm_bwd_workspace_bytes(x.rows(), x.cols()))
                                   : baselines::thrust_rmsnorm_bwd_workspace(x.rows(), x.cols());
    const LaunchOptions options = trial.with_workspace(GetParam().options, bytes);
    const auto args = [&](Side side) {
      return RmsNormBwdArgs{x.dtype(),       x.rows(),    x.cols(),    x.on(side),  x.stride(),
                            weight.on(side), dy.on(side), dy.stride(), dx.on(side), dx.stride(),
                            dw.on(side),     kEps,        options};
    };
    const baselines::RmsNormBwdReference reference(args(Side::kHost));
    const auto rms = x.by_row([&](std::int64_t row) { return reference.rms(row); });
    const auto mean = x.by_row([&](std::int64_t row) { return reference.mean(row); });
    trial.expect(dx, x.cols(),
                 [&](std::int64_t row, std::int64_t col) { return reference.dx(row, col, rms[row], mean[row]); });
    if (x.rows() > 0)
      trial.expect(dw, x.rows(), [&](std::int64_t, std::int64_t col) { return reference.dw(col, rms.data()); });
    trial.set_launch(GetParam().bind(args(Side::kTwin), rmsnorm_bwd, baselines::thrust_rmsnorm_bwd));
  }
};

TEST_P(RmsNorm, OddWidthsLeaveTheNextRowAlone) { check_all(odd_widths()); }

TEST_P(RmsNorm, ServesEveryMisalignment) { check_all(misalignments(4)); }

TEST_P(RmsNorm, ServesWideRows) { check_all({{3, 16384}, {2, 151936}, {2, 262144}}); }

TEST_P(RmsNorm, SumsLargeSquaresInFp32) {
  for (const Form form : forms()) {
    EXPECT_TRUE(make(form, DType::kFp16, {4, 4096}, {5.9e4F, 6.1e4F}).is_right());
    EXPECT_TRUE(make(form, DType::kFp16, {4, 4097}, {-6.1e4F, -5.9e4F}).is_right());
  }
}

TEST_P(RmsNorm, RowsOfZerosStayZero) { check_all({{3, 128}}, {0, 0}); }

TEST_P(RmsNorm, NoRowsIsSuccess) { check_all({{0, 4096}}); }

TEST_P(RmsNorm, RandomShapesAndStrides) {
  std::size_t i = 0;
  for (const Geometry& g : random_geometries(210)) {
    EXPECT_TRUE(make(forms().at(i % forms().size()), kDTypes.at(i / forms().size() % 3), g).is_right());
    ++i;
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, RmsNorm, testing::ValuesIn(every_path(/*with_cub=*/true)), path_name);

// What the kernel library promises beyond a right result.
class RmsNormLibrary : public RmsNorm {};

TEST_P(RmsNormLibrary, EveryLayoutAtItsEdges) {
  for (const DType dtype : kDTypes) {
    for (const Geometry& g : layout_edges(detail::kRowLayouts, dtype, device().info().sm_count)) {
      for (const Form form : {Form::kPlain, Form::kAdd}) EXPECT_TRUE(make(form, dtype, g).is_right());
    }
    for (const Geometry& g : layout_edges(detail::kRmsNormBwdLayouts, dtype, device().info().sm_count))
      EXPECT_TRUE(make(Form::kBackward, dtype, g).is_right());
  }
}

TEST_P(RmsNormLibrary, EveryPeeledLayoutAtItsEdges) {
  for (const DType dtype : kDTypes) {
    for (const auto& geometries : {peeled_edges(dtype), narrow_odd_widths()}) {
      for (const Geometry& g : geometries) {
        for (const Form form : {Form::kPlain, Form::kAdd}) EXPECT_TRUE(make(form, dtype, g).is_right());
      }
    }
  }
}

TEST_P(RmsNormLibrary, EnoughRowsToPrefetch) {
  EXPECT_TRUE(make(Form::kAdd, DType::kBf16, {4501, 769}).is_right());
  EXPECT_TRUE(make(Form::kPlain, DType::kBf16, {40001, 128, {{{.padding = 8}}}}).is_right());
  EXPECT_TRUE(make(Form::kAdd, DType::kFp32, {201, 7168, {{{}, {.padding = 16}}}}).is_right());
}

TEST_P(RmsNormLibrary, BlocksOfTheBackwardPassTakeSeveralRows) {
  for (const Geometry& g : {Geometry{20001, 8}, {801, 1032}, {401, 4096}, {401, 8192}, {601, 769}, {300, 8196}})
    EXPECT_TRUE(make(Form::kBackwardInPlace, DType::kFp32, g).is_right());
}

TEST_P(RmsNormLibrary, ASmallCaseOfEachKernel) {
  for (const Geometry& g : {Geometry{3, 4096}, {1, 8192}, {3, 1001}, {1, 65601}, {1, 512, {{{.offset = 1}}}}}) {
    for (const Form form : {Form::kAdd, Form::kBackward}) EXPECT_TRUE(make(form, DType::kBf16, g).is_right());
  }
}

TEST_P(RmsNormLibrary, GivesTheSameBitsFromAGraph) {
  for (const std::int64_t cols : {128, 769, 4096, 16384}) {
    for (const Form form : {Form::kAdd, Form::kBackward})
      EXPECT_TRUE(make(form, DType::kFp32, {37, cols}).gives_the_same_bits_from_a_graph());
  }
}

TEST_P(RmsNormLibrary, SeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t cols : {128, 769, 4096, 16384}) {
    for (const Form form : {Form::kPlain, Form::kAdd, Form::kBackward})
      EXPECT_TRUE(make(form, DType::kBf16, {3, cols}).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, RmsNormLibrary, testing::ValuesIn(library_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(RmsNormArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  const auto status = status_with(rmsnorm, {DType::kBf16, 1, 8, memory.data(), 8, memory.data(), memory.data(), 8});
  EXPECT_EQ(rmsnorm({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(add_rmsnorm({.rows = 8, .cols = 0}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.rows = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.x_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y_stride = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.weight = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.y = memory.data() + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.eps = std::numeric_limits<float>::quiet_NaN(); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = static_cast<DType>(9); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
  EXPECT_EQ(add_rmsnorm({DType::kBf16, 1, 8, memory.data(), 8, memory.data(), 8, memory.data()}, nullptr),
            cudaErrorInvalidValue);
}

TEST(RmsNormArguments, TheBackwardPassNeedsItsWorkspace) {
  alignas(16) std::array<char, 256> memory{};
  char* any = memory.data();
  const LaunchOptions options{.workspace = any, .workspace_bytes = rmsnorm_bwd_workspace_bytes(1, 8)};
  const auto status = status_with(rmsnorm_bwd, {DType::kBf16, 1, 8, any, 8, any, any, 8, any, 8, any, kEps, options});
  EXPECT_EQ(rmsnorm_bwd({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.options.workspace_bytes -= 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.options.workspace = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.options.workspace = any + 4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dw = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dy_stride = 7; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
