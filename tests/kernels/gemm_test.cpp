#include "kernelmark/gemm.h"

#include <fmt/format.h>

#include <array>
#include <functional>

#include "baselines/matmul/reference.cuh"
#include "bench/harness/measure/comparison.h"
#include "kernels/gemm/config.h"
#include "tests/support/gpu.h"
#include "tests/support/late_copy.h"
#include "tests/support/matrix.h"

namespace kernelmark::test {
namespace {

using detail::Multicast;

constexpr std::array kSixteenBits = {DType::kFp16, DType::kBf16};

struct GemmGeometry {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::array<std::int64_t, 3> padding{};  ///< Of the rows of x, w and y.
  std::array<std::int64_t, 3> offset{};
  bool bias = false;
};

/// One GEMM with NaNs all round its operands, and its float64 result.
class GemmTrial {
 public:
  GemmTrial(bench::Device& device, DType dtype, const GemmGeometry& g, LaunchOptions options = {})
      : device_(device),
        x_(device, dtype, g.m, g.k, g.k + g.padding[0], g.offset[0]),
        w_(device, dtype, g.n, g.k, g.k + g.padding[1], g.offset[1]),
        y_(device, dtype, g.m, g.n, g.n + g.padding[2], g.offset[2]),
        bias_(device, dtype, 1, g.n, g.n, g.offset[2]),
        args_{dtype, g.m, g.n, g.k, x_.twin(), x_.stride(), w_.twin(), w_.stride(), y_.twin(), y_.stride(), options} {
    std::mt19937 random(g.m + g.n + g.k);
    x_.fill(random, -1, 1);
    w_.fill(random, -1, 1);
    bias_.fill(random, -4, 4);
    bias_.upload();
    if (g.bias) args_.bias = bias_.twin();
    x_.upload();
    w_.upload();
    y_.upload();

    GemmArgs on_host = args_;
    on_host.x = x_.host();
    on_host.w = w_.host();
    const baselines::MatmulReference reference(on_host);
    for (std::int64_t i = 0; i < g.m * g.n; ++i)
      expected_.push_back(reference.output(i / g.n, i % g.n) + (g.bias ? bias_.at(0, i % g.n) : 0));
  }

  [[nodiscard]] const Matrix& operand(int index) const { return *std::array{&x_, &w_, &y_, &bias_}.at(index); }

  void poison_output() { y_.upload(); }

  [[nodiscard]] cudaError_t launch() const { return gemm(args_, device_.executor().stream); }

  [[nodiscard]] cudaError_t launch(const detail::GemmConfig& config, const detail::DeviceTraits& traits) const {
    const auto with = [&](const auto& own) {
      return detail::launch_gemm(args_, own, traits, device_.executor().stream);
    };
    return std::visit(with, config);
  }

  [[nodiscard]] testing::AssertionResult is_right() const {
    device_.synchronize();
    const auto bytes = y_.download();
    const auto failure = [&] { return testing::AssertionFailure() << args_.m << " x " << args_.n << " x " << args_.k; };
    const bench::Tolerance tolerance(args_.dtype, {}, args_.k);
    const double terms = static_cast<double>(args_.k) / 3;
    for (std::int64_t i = 0; i < std::ssize(expected_); ++i) {
      const double actual = y_.at(bytes, i / args_.n, i % args_.n);
      if (std::abs(actual - expected_[i]) <= tolerance.element({expected_[i], terms})) continue;
      return failure() << fmt::format(": y[{}, {}] is {}, not {}", i / args_.n, i % args_.n, actual, expected_[i]);
    }
    return y_.margins_whole(bytes) ? testing::AssertionSuccess() : failure() << ": wrote outside y";
  }

 private:
  bench::Device& device_;
  Matrix x_;
  Matrix w_;
  Matrix y_;
  Matrix bias_;
  GemmArgs args_;
  std::vector<double> expected_;
};

class Gemm : public testing::Test {
 protected:
  void SetUp() override {
    KERNELMARK_NEEDS_GPU();
    device_ = bench::open_gpu(0);
    KERNELMARK_CUDA(detail::current_device_traits(traits_));
  }

  void check(GemmTrial& trial, const detail::GemmConfig& config) const {
    trial.poison_output();
    ASSERT_EQ(trial.launch(config, traits_), cudaSuccess);
    EXPECT_TRUE(trial.is_right());
  }

  /// On the card's own path and on the portable one.
  void check(DType dtype, const GemmGeometry& geometry) const {
    for (const bool portable : {false, true}) {
      const GemmTrial trial(*device_, dtype, geometry, {.portable = portable});
      ASSERT_EQ(trial.launch(), cudaSuccess);
      EXPECT_TRUE(trial.is_right()) << (portable ? " (portable)" : "");
    }
  }

  std::unique_ptr<bench::Device> device_;
  detail::DeviceTraits traits_;
};

TEST_F(Gemm, EveryDecodeTile) {
  for (const DType dtype : kSixteenBits) {
    GemmTrial trial(*device_, dtype,
                    {.m = 19, .n = 37, .k = 4104, .padding = {8, 16, 3}, .bias = dtype == DType::kFp16});
    for (int tile = 0; tile < std::ssize(detail::kDecodeTiles); ++tile) {
      SCOPED_TRACE(tile);
      check(trial, detail::DecodeConfig{tile, 1});
      check(trial, detail::DecodeConfig{tile, detail::DecodeConfig::kMaxWarps});
      if (traits_.hopper) check(trial, detail::DecodeConfig{tile, 3, detail::kMaxCluster});
    }
  }
}

TEST_F(Gemm, Streams) {
  traits_.sm_count = 3;  // So that each block walks several tiles.
  for (const DType dtype : kSixteenBits) {
    GemmTrial trial(*device_, dtype,
                    {.m = 13, .n = 165, .k = 584, .padding = {8, 16, 3}, .bias = dtype == DType::kFp16});
    for (const int warps : {1, 2, 5}) check(trial, detail::StreamConfig{warps});
  }
}

TEST_F(Gemm, BothTiledForms) {
  for (const DType dtype : kSixteenBits) {
    // Fewer k-blocks than stages, and more; and more rows of tiles than one band.
    for (const GemmGeometry& geometry :
         {GemmGeometry{2200, 131, 24, {8, 0, 3}, {}, /*bias=*/true}, GemmGeometry{130, 264, 840, {0, 8, 0}}}) {
      GemmTrial trial(*device_, dtype, geometry);
      for (const int warps : {detail::TiledConfig::kFewWarps, detail::TiledConfig::kManyWarps})
        check(trial, detail::TiledConfig{.aligned = true, .warps = warps});
    }
  }
}

TEST_F(Gemm, EveryPersistentTile) {
  if (!traits_.wgmma) GTEST_SKIP() << "no sm_90a code runs here";
  traits_.sm_count = 4;  // So that each block walks several tiles.
  for (const DType dtype : kSixteenBits) {
    // Fewer k-blocks than a tile has subtiles to store, one more, and more than the pipeline has stages.
    for (const GemmGeometry& geometry : {GemmGeometry{1100, 552, 24, {8, 0, 8}}, GemmGeometry{70, 296, 320},
                                         GemmGeometry{130, 520, 840, {0, 8, 0}, {}, /*bias=*/true}}) {
      GemmTrial trial(*device_, dtype, geometry);
      for (int tile = 0; tile < std::ssize(detail::kPersistentTiles); ++tile) {
        for (const Multicast multicast : {Multicast::kNone, Multicast::kW, Multicast::kX}) {
          if (!detail::kPersistentTiles.at(tile).allows(multicast)) continue;
          SCOPED_TRACE(fmt::format("tile {}, multicast {}", tile, static_cast<int>(multicast)));
          for (const int band : {4, detail::kUsualBand}) check(trial, detail::PersistentConfig{tile, multicast, band});
        }
      }
    }
  }
}

TEST_F(Gemm, EverySplitKTile) {
  if (!traits_.wgmma) GTEST_SKIP() << "no sm_90a code runs here";
  for (const DType dtype : kSixteenBits) {
    GemmTrial trial(
        *device_, dtype,
        {.m = 150, .n = 131, .k = 2504, .padding = {8, 8, 2}, .offset = {0, 0, 1}, .bias = dtype == DType::kFp16});
    for (int tile = 0; tile < std::ssize(detail::kSplitKTiles); ++tile) {
      SCOPED_TRACE(tile);
      for (const int split : {1, 2, 5, 8}) check(trial, detail::SplitKConfig{tile, split});
      check(trial, detail::SplitKConfig{tile, 3, Multicast::kW});
      check(trial, detail::SplitKConfig{tile, 2, Multicast::kX});
    }
  }
}

TEST_F(Gemm, RaggedShapes) {
  for (const std::int64_t m : {1, 3, 17, 129}) {
    check(DType::kBf16, {m, 4008, 40});
    check(DType::kFp16, {m, 72, 1376});
    check(DType::kBf16, {m, 77, 360});
    check(DType::kFp16, {m, 77, 361});
  }
  check(DType::kBf16, {1000, 24, 360});
  check(DType::kBf16, {1, 1, 1});
  check(DType::kBf16, {5, 9, 0});
  check(DType::kBf16, {.m = 5, .n = 9, .k = 0, .bias = true});
}

TEST_F(Gemm, RandomShapesStridesAndAlignments) {
  std::mt19937 random(2026);
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  for (int i = 0; i < 120; ++i) {
    const std::int64_t in = below(4) == 0 ? 1 : 8;
    const std::int64_t out = below(3) == 0 ? 1 : 8;
    const std::int64_t m = 1 + below(1 << below(10));
    const std::int64_t n = out * (1 + below((8 << below(7)) / out));
    const std::int64_t k = in * (1 + below(1 + std::min<std::int64_t>(8 << below(11), 2'000'000 / (m * n)) / in));
    check(kSixteenBits.at(i % 2), {m,
                                   n,
                                   k,
                                   {in * below(3), in * below(3), out * below(3)},
                                   {in * below(2), in * below(2), out * below(2)},
                                   /*bias=*/i % 3 == 0});
  }
}

/// One for each kernel.
constexpr std::array<GemmGeometry, 6> kEachKernel = {
    {{1, 64, 4096}, {16, 24, 8192}, {40, 24, 8192}, {200, 264, 128}, {3, 33, 65}, {70, 33, 65}}};

TEST_F(Gemm, ASmallCaseOfEachKernel) {
  GemmTrial trial(*device_, DType::kBf16, {.m = 13, .n = 40, .k = 520, .bias = true});
  check(trial, detail::DecodeConfig{0, 2, traits_.hopper ? 2 : 1});
  check(trial, detail::StreamConfig{2});
  check(trial, detail::TiledConfig{.aligned = false});
  if (!traits_.wgmma) return;
  check(trial, detail::PersistentConfig{0, Multicast::kX});
  check(trial, detail::PersistentConfig{static_cast<int>(detail::kPersistentTiles.size()) - 1});
  check(trial, detail::SplitKConfig{0, 2});
}

TEST_F(Gemm, GivesTheSameBitsFromAGraph) {
  for (const GemmGeometry& geometry : kEachKernel) {
    GemmTrial trial(*device_, DType::kFp16, geometry);
    ASSERT_EQ(trial.launch(), cudaSuccess);
    ASSERT_TRUE(trial.is_right());
    const auto first = trial.operand(2).download();
    const auto graph = device_->record({[&](cudaStream_t) { return trial.launch(); }}, /*as_graph=*/true);
    for (int run = 0; run < 10; ++run) {
      trial.poison_output();
      graph->run();
      EXPECT_TRUE(trial.operand(2).download() == first) << geometry.m;
    }
  }
}

TEST_F(Gemm, ADependentLaunchFollowsThePrecedingKernel) {
  for (GemmGeometry geometry : kEachKernel) {
    for (const auto& [operand, constant_weights] : {std::pair{0, true}, {2, true}, {3, true}, {0, false}, {1, false}}) {
      geometry.bias = operand == 3;
      GemmTrial trial(*device_, DType::kBf16, geometry, {.pdl = true, .constant_weights = constant_weights});
      ASSERT_EQ(trial.launch(), cudaSuccess);  // Loading its module would wait for the device.
      device_->synchronize();
      trial.poison_output();

      // An input arrives late; y is overwritten late.
      const Matrix& late = trial.operand(operand);
      const bench::Buffer saved = device_->allocate(static_cast<std::int64_t>(late.data_bytes()));
      KERNELMARK_CUDA(cudaMemcpy(saved.get(), late.twin(), late.data_bytes(), cudaMemcpyDefault));
      KERNELMARK_CUDA(cudaMemset(late.twin(), 0, late.data_bytes()));
      KERNELMARK_CUDA(late_copy(late.twin(), saved.get(), late.data_bytes(), device_->executor().stream));
      ASSERT_EQ(trial.launch(), cudaSuccess);
      EXPECT_TRUE(trial.is_right()) << ", operand " << operand;
    }
  }
}

TEST_F(Gemm, OffsetsPast32Bits) {
  // Rows so far apart that the last of each operand starts past 2^32 elements. Only the rows themselves are touched.
  constexpr std::int64_t kCols = 72;
  constexpr std::int64_t kSpan = std::int64_t{9} << 29;
  if (device_->info().usable_bytes < 3 * kSpan) GTEST_SKIP() << "too little memory";
  const bench::Buffer memory = device_->allocate(2 * kSpan);
  for (const std::int64_t m : {16, 72}) {
    for (const bool portable : {false, true}) {
      GemmTrial dense(*device_, DType::kBf16, {m, kCols, kCols});
      const auto stride = [](std::int64_t rows) { return kSpan / rows / 1024 * 1024; };
      std::byte* x = memory.get();
      std::byte* w = x + 256;
      std::byte* y = x + 512;
      const std::int64_t w_stride = stride(kCols);
      const std::int64_t far = stride(m);
      const auto copy = [](void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride,
                           std::int64_t rows) {
        KERNELMARK_CUDA(cudaMemcpy2D(to, 2 * to_stride, from, 2 * from_stride, 2 * kCols, rows, cudaMemcpyDefault));
      };
      copy(x, far, dense.operand(0).twin(), kCols, m);
      copy(w, w_stride, dense.operand(1).twin(), kCols, kCols);
      copy(y, far, dense.operand(2).twin(), kCols, m);
      const GemmArgs args{DType::kBf16, m, kCols, kCols, x, far, w, w_stride, y, far, {.portable = portable}};
      ASSERT_EQ(gemm(args, device_->executor().stream), cudaSuccess);
      device_->synchronize();
      copy(dense.operand(2).twin(), kCols, y, far, m);
      EXPECT_TRUE(dense.is_right());
    }
  }
}

// These return before they touch CUDA, so they need no GPU.
TEST(GemmArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<char, 64> memory{};
  const auto status_with = [&](const std::function<void(GemmArgs&)>& change) {
    GemmArgs args{DType::kBf16, 1, 1, 8, memory.data(), 8, memory.data(), 8, memory.data() + 32, 1};
    change(args);
    return gemm(args, nullptr);
  };
  EXPECT_EQ(gemm({.m = 0, .n = 8, .k = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(gemm({.m = 8, .n = 0, .k = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status_with([](auto& a) { a.k = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.m = std::int64_t{1} << 31; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.w_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.y_stride = std::int64_t{1} << 32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.x = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([&](auto& a) { a.y = memory.data() + 33; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([&](auto& a) { a.bias = memory.data() + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status_with([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
