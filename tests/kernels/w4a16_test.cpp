// gemm_w4a16 and repack_w4, on every path, against the exact weights in float64.
#include <fmt/format.h>

#include <map>

#include "kernelmark/launch_config.h"
#include "tests/support/w4_weights.h"

namespace kernelmark::test {
namespace {

constexpr std::array<W4Shape, 6> kKinds = {{{DType::kBf16, W4Format::kGptq, 0, 0, 128},
                                            {DType::kFp16, W4Format::kGptqV2, 0, 0, 256},
                                            {DType::kBf16, W4Format::kAwq, 0, 0, 64},
                                            {DType::kFp16, W4Format::kAwq, 0, 0, 32},
                                            {DType::kBf16, W4Format::kMxfp4, 0, 0, 32},
                                            {DType::kFp16, W4Format::kMxfp4, 0, 0, 32}}};

W4Shape sized(W4Shape kind, std::int64_t n, std::int64_t k) {
  kind.n = n;
  kind.k = k;
  return kind;
}

/// Every code, and every zero as it is stored.
W4Weights uniform(const W4Shape& shape, std::uint32_t code, std::uint32_t zero, float scale) {
  W4Weights weights(shape);
  std::ranges::fill(weights.qweight, code * 0x11111111);
  std::ranges::fill(weights.qzeros, zero * 0x11111111);
  weights.set_scales([=](auto, auto) { return scale; });
  return weights;
}

class W4a16 : public PathTest {
 protected:
  using ByColumn = std::function<double(std::int64_t col)>;

  /// With `exactly`, x is 1 and there is no bias.
  Trial make(const W4Weights& weights, std::int64_t m, const ByColumn& exactly = {}) {
    const W4Shape s = weights.checkpoint().shape;
    Trial trial(device(), s.dtype,
                fmt::format("{} x {} x {}, format {}, group {}", m, s.n, s.k, static_cast<int>(s.format), s.group));
    Matrix& x = trial.input(m, s.k, {exactly ? 1.0F : -1.0F, 1}, {.padding = 8});
    Matrix& bias = trial.input(1, s.n, {-1, 1});
    Matrix& w = weights.repacked_in(trial);
    Matrix& y = trial.output(m, s.n, {.padding = m % 2 == 0 ? 4 : 3});
    const baselines::W4View exact(weights.checkpoint());
    trial.expect(y, s.k, [&](std::int64_t row, std::int64_t col) {
      if (exactly) return Expected{exactly(col), 0};
      Expected sum{};
      sum.add(bias.at(0, col));
      for (std::int64_t k = 0; k < s.k; ++k) sum.add(x.at(row, k) * exact(col, k));
      return sum;
    });
    args_ = {s,
             m,
             x.twin(),
             x.stride(),
             w.twin(),
             y.twin(),
             y.stride(),
             GetParam().options,
             exactly ? nullptr : bias.twin()};
    trial.set_launch([this](Executor executor) {
      if (executor.on_gpu) return gemm_w4a16(args_, executor.stream);
      baselines::gemm_w4a16_on_host(args_);
      return cudaSuccess;
    });
    return trial;
  }

  /// On mma.sync and on wgmma.
  void expect_sums(const W4Weights& weights, const ByColumn& sums) {
    for (const std::int64_t m : {1, 33}) EXPECT_TRUE(make(weights, m, sums).is_right());
  }

  void expect_sums(const W4Weights& weights, double sum) {
    expect_sums(weights, [=](std::int64_t /*col*/) { return sum; });
  }

  GemmW4a16Args args_;  // Of the newest trial.
};

TEST_P(W4a16, EachGroupHasItsOwnScale) {
  for (const auto& [group, sum] : std::map<int, double>{{32, 4352}, {64, 2304}, {128, 1280}, {256, 768}, {512, 512}}) {
    W4Weights weights = uniform({DType::kFp16, W4Format::kGptqV2, 16, 512, group}, 9, 8, 1);
    weights.set_scales([](auto, std::int64_t index) { return static_cast<float>(index + 1); });
    expect_sums(weights, sum);
  }
}

TEST_P(W4a16, TheLastGroupMayBeShort) {
  for (const std::int64_t group : {64, 128}) {
    expect_sums(uniform({DType::kBf16, W4Format::kGptqV2, 8, 2752, group}, 9, 8, 0x1p-6F), 43);
    expect_sums(uniform({DType::kBf16, W4Format::kGptqV2, 8, 10944, group}, 9, 8, 0x1p-6F), 171);
  }
}

TEST_P(W4a16, AwqsZerosReachBothEnds) {
  W4Weights weights = uniform({DType::kBf16, W4Format::kAwq, 16, 128}, 5, 0, 1);
  std::ranges::fill(weights.qzeros, 0xffff0000);
  expect_sums(weights, [](std::int64_t col) { return col % 2 == 0 ? 640 : -1280; });
}

TEST_P(W4a16, GptqsFirstConventionStoresAZeroLessOne) {
  expect_sums(uniform({DType::kFp16, W4Format::kGptq, 8, 128}, 8, 7, 1), 0.0);
  expect_sums(uniform({DType::kFp16, W4Format::kGptqV2, 8, 128}, 8, 8, 1), 0.0);
  expect_sums(uniform({DType::kFp16, W4Format::kGptq, 8, 128}, 8, 8, 1), -128);
  expect_sums(uniform({DType::kFp16, W4Format::kGptq, 8, 128}, 1, 15, 1), 128);
}

TEST_P(W4a16, EveryRowTileSeesEachColumnsScaleAndZero) {
  const W4Weights weights({DType::kBf16, W4Format::kAwq, 256, 256});
  const baselines::W4View exact(weights.checkpoint());
  const auto sum = [&](std::int64_t col) {
    double total = 0;
    for (int k = 0; k < 256; ++k) total += exact(col, k);
    return baselines::round_to(DType::kBf16, static_cast<float>(total));
  };
  for (const std::int64_t m : {32, 33, 48}) EXPECT_TRUE(make(weights, m, sum).is_right());
}

TEST_P(W4a16, E8m0ScalesReachBothEnds) {
  constexpr std::array kScales = {0x1p-127F, 1.0F, 128.0F, NAN, 0x1p122F};
  W4Weights weights = uniform({DType::kBf16, W4Format::kMxfp4, 5, 32, 32}, 2, 0, 1);
  weights.set_scales([&](std::int64_t n, auto) { return kScales.at(n); });
  expect_sums(weights, [&](std::int64_t col) { return 32.0 * kScales.at(col); });
}

TEST_P(W4a16, ABlockFarBelowItsRowsLargestScaleStillCounts) {
  for (const auto& [dtype, large] : {std::pair{DType::kBf16, 0x1p126F}, {DType::kFp16, 0x1p24F}}) {
    W4Weights weights = uniform({dtype, W4Format::kMxfp4, 1, 64, 32}, 0, 0, 1);
    std::fill_n(weights.qweight.begin(), 4, 0x11111111);
    weights.set_scales([scale = large](auto, std::int64_t group) { return group == 0 ? 1 : scale; });
    expect_sums(weights, 16);
  }
}

TEST_P(W4a16, TheScalesPaddingIsNotRead) {
  for (const std::int64_t n : {7, 64})
    expect_sums(uniform({DType::kFp16, W4Format::kMxfp4, n, 2880, 32}, 2, 0, 1), 2880);
}

TEST_P(W4a16, RaggedSizesInEveryFormat) {
  for (const W4Shape& kind : kKinds) {
    const bool is_fp4 = kind.format == W4Format::kMxfp4;
    const W4Weights weights(sized(kind, kind.format == W4Format::kAwq ? 88 : 83, is_fp4 ? 416 : 392));
    for (const std::int64_t m : {1, 12, 41}) EXPECT_TRUE(make(weights, m).is_right());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, W4a16,
                         testing::Values(Path{"kernelmark"}, Path{"portable", Path::kLibrary, {.portable = true}},
                                         Path{"host", Path::kHost}),
                         path_name);

class W4a16Library : public W4a16 {
 protected:
  /// Every `step`th of those that it lists.
  void check_configs(const W4Shape& shape, std::int64_t m, std::size_t step) {
    Trial trial = make(W4Weights(shape), m);
    const std::vector<LaunchConfig> configs = gemm_w4a16_configs(args_);
    ASSERT_FALSE(configs.empty());
    for (std::size_t i = 0; i < configs.size(); i += step) {
      args_.options.config = &configs[i];
      ASSERT_TRUE(trial.is_right()) << configs[i].to_string();
    }
  }
};

TEST_P(W4a16Library, ASmallCaseOfEachKernel) {
  check_configs(sized(kKinds[0], 40, 1160), 3, 293);
  check_configs(sized(kKinds[4], 40, 1184), 16, 331);
  check_configs(sized(kKinds[2], 136, 904), 130, 37);
}

TEST_P(W4a16Library, ConfigsOfEveryKind) {
  for (const W4Shape& kind : kKinds) {
    check_configs(sized(kind, 72, 4640), 7, 23);
    check_configs(sized(kind, 72, 2208), 16, 23);
    check_configs(sized(kind, 264, 928), 50, 5);
  }
  check_configs(sized(kKinds[0], 72, 936), 300, 3);
  check_configs(sized(kKinds[5], 72, 32), 300, 1);
}

TEST_P(W4a16Library, BlocksTakeManyTiles) { EXPECT_TRUE(make(W4Weights(sized(kKinds[0], 9000, 8)), 600).is_right()); }

TEST_P(W4a16Library, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t m : {2, 40}) {
    const W4Weights weights(sized(kKinds[4], 72, 1056));
    EXPECT_TRUE(make(weights, m).gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(make(weights, m).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, W4a16Library, testing::ValuesIn(library_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(W4a16Arguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<std::uint32_t, 8> memory{};
  void* const any = memory.data();
  const auto status = status_with(gemm_w4a16, {sized(kKinds[0], 8, 256), 1, any, 256, any, any, 8});
  EXPECT_EQ(status([](auto& a) { a.m = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.shape.k = 252; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.shape.group = 96; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.shape.format = W4Format::kMxfp4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.shape.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.x_stride = 260; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.w = memory.data() + 1; }), cudaErrorInvalidValue);

  const auto repacking =
      status_with(repack_w4, {{sized(kKinds[0], 8, 256), memory.data(), 8, any, 8, memory.data(), 1}, any});
  EXPECT_EQ(repacking([](auto& a) { a.checkpoint.act_order = true; }), cudaErrorNotSupported);
  EXPECT_EQ(repacking([](auto& a) { a.checkpoint.shape.n = 4; }), cudaErrorInvalidValue);
  EXPECT_EQ(repacking([](auto& a) { a.checkpoint.scales_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(repacking([](auto& a) { a.packed = nullptr; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
