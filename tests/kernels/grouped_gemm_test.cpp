// grouped_gemm and its baseline, on every path, against the float64 reference.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>

#include "baselines/moe/per_expert.h"
#include "baselines/moe/reference.cuh"
#include "bench/fp8/scaling.h"
#include "tests/support/experts.h"

namespace kernelmark::test {
namespace {

struct GroupedShape {
  std::vector<std::int32_t> counts;
  std::int64_t n = 136;
  std::int64_t k = 144;
  std::int64_t capacity = 0;
  std::int64_t spare_rows = 3;
};

constexpr std::array kWeightFormats = {WeightFormat::kPlain, WeightFormat::kFp8};

class GroupedGemm : public PathTest {
 protected:
  /// With `counting`, x is 1 and expert e's weights are e + 1, and the result must be exact.
  Trial make(DType dtype, WeightFormat format, const GroupedShape& s, bool counting = false) {
    Trial trial(device(), dtype, fmt::format("{} of {} x {}, format {}", s.counts, s.n, s.k, static_cast<int>(format)));
    const bool fp8 = format == WeightFormat::kFp8;
    const std::int64_t experts = std::ssize(s.counts);
    const std::int64_t m =
        s.capacity > 0 ? experts * s.capacity : std::reduce(s.counts.begin(), s.counts.end()) + s.spare_rows;
    std::mt19937 random(m);
    Matrix& x = trial.input_of(fp8 ? DType::kE4m3 : dtype, m, s.k, {.padding = 32});
    x.fill(random, counting ? 1 : -1, 1);
    Matrix& x_scale = trial.input_of(DType::kFp32, scale_blocks(s.k), m);
    x_scale.fill(random, 0.5F, 2);
    Matrix& counts = trial.input_of(DType::kInt32, 1, experts);
    for (std::int64_t e = 0; e < experts; ++e) counts.set(0, e, static_cast<float>(s.counts[e]));
    const TrialExperts w(trial, dtype, format, experts, s.n, s.k, 1, !counting && GetParam().kind != Path::kThrust);
    for (std::int64_t i = 0; counting && i < experts * s.n * s.k; ++i) {
      const std::int64_t expert = i / s.k / s.n;
      w.data->set(i / s.k, i % s.k, static_cast<float>(expert + 1));
    }
    Matrix& y = trial.output(m, s.n, {.padding = 8});

    const auto args = [&](Side side) {
      return GroupedGemmArgs{dtype,
                             format,
                             experts,
                             m,
                             s.n,
                             s.k,
                             static_cast<std::int32_t*>(counts.on(side)),
                             s.capacity,
                             x.on(side),
                             x.stride(),
                             static_cast<float*>(x_scale.on(side)),
                             w.on(side),
                             y.on(side),
                             y.stride(),
                             GetParam().options};
    };
    const baselines::ExpertReference reference = w.reference();
    std::vector<double> wide(m * s.k);
    for (std::int64_t i = 0; i < m * s.k; ++i)
      wide[i] = x.at(i / s.k, i % s.k) * (fp8 ? x_scale.at(i % s.k / kScaleBlock, i / s.k) : 1);
    const auto formula = [&](std::int64_t row, std::int64_t col) {
      const std::int64_t expert = baselines::expert_of_row(args(Side::kHost), row);
      if (expert < 0) return Expected{NAN, 0};
      if (counting) return Expected{static_cast<double>(s.k * (expert + 1)), 0};
      const baselines::Dot sum = reference.dot(&wide[row * s.k], expert, col);
      return Expected{sum.value, std::sqrt(static_cast<double>(s.k) * sum.squares)};
    };
    trial.expect(y, s.k, formula, {.term_error = fp8 ? bench::kFp8TermError : 0});

    GroupedGemmArgs launched = args(Side::kTwin);
    if (GetParam().kind != Path::kLibrary)
      launched.options = trial.with_workspace({}, baselines::PerExpertGemms::workspace_bytes(launched));
    trial.set_launch(GetParam().bind<GroupedGemmArgs>(
        launched, grouped_gemm,
        [](const GroupedGemmArgs& a, Executor executor) { return baselines::PerExpertGemms()(a, executor); }));
    return trial;
  }

  void check_all(const std::vector<GroupedShape>& shapes) {
    for (const GroupedShape& shape : shapes) {
      EXPECT_TRUE(make(DType::kFp16, WeightFormat::kPlain, shape).is_right());
      for (const WeightFormat format : kWeightFormats) EXPECT_TRUE(make(DType::kBf16, format, shape).is_right());
    }
  }
};

TEST_P(GroupedGemm, EmptyExpertsGetNoRowsAndNoRowsWriteNothing) {
  check_all({{{0, 3, 0, 0, 5, 0}, 144}, {{0, 0, 0, 0, 0, 0}, 144}});
}

TEST_P(GroupedGemm, NoTileSpillsIntoTheNextExpertsBuffer) {
  for (const std::int32_t capacity : {8, 16, 32}) {
    const GroupedShape full{std::vector<std::int32_t>(4, capacity), 256, 256, capacity};
    EXPECT_TRUE(make(DType::kBf16, WeightFormat::kPlain, full, /*counting=*/true).is_right());
  }
  check_all({{{8, 0, 1, 7}, 144, 144, /*capacity=*/8}});
}

INSTANTIATE_TEST_SUITE_P(Paths, GroupedGemm, testing::ValuesIn(every_path(/*with_cub=*/false)), path_name);

class GroupedGemmLibrary : public GroupedGemm {};

TEST_P(GroupedGemmLibrary, ASmallCaseOfEachTile) {
  std::vector<std::int32_t> many(600);
  many.front() = many[317] = many.back() = 2;
  check_all({{{3, 0, 17, 1}},
             {{5, 0, 65, 1}},
             {{70, 0, 30}},
             {{129, 0, 70}, 264, 48},
             {{129, 71}, 264, 48},
             {{145, 360}, 264, 48},
             {many, 8, 16}});
}

TEST_P(GroupedGemmLibrary, BlocksTakeManyTilesOfRaggedSizes) {
  std::vector<std::int32_t> few(kMaxExperts);
  for (std::size_t e = 0; e < few.size(); ++e) few[e] = static_cast<std::int32_t>(e % 3);
  check_all({{few, 264, 16}, {{1, 127, 128, 129, 300}, 136, 784}, {{700, 0, 2000}, 2056, 16}});
}

TEST_P(GroupedGemmLibrary, ATileOfEveryHeight) {
  check_all({{{1, 16, 17, 33, 49, 65, 81, 96, 97, 193}, 296, 400},
             {{1, 17, 33, 49, 65, 81, 97, 113, 129, 144, 145, 289, 2200}, 296, 400}});
}

TEST_P(GroupedGemmLibrary, CountsAreCutToTheRoomThereIs) {
  check_all({{{-4, 9, 3}, 136, 144, /*capacity=*/4}, {{6, 20, 7}, 136, 144, 0, /*spare_rows=*/-15}});
}

TEST_P(GroupedGemmLibrary, ASmallCaseOfEachTileIn4Bits) {
  const std::vector<GroupedShape> shapes = {{{3, 0, 9, 1}, 72, 1568}, {{2, 0, 17, 9}, 136, 800},
                                            {{33, 0, 9}, 264, 928},   {{70, 0, 30}, 72, 160},
                                            {{129, 71}, 264, 672},    {{8, 0, 1, 7}, 16, 32, /*capacity=*/8}};
  for (const GroupedShape& shape : shapes) {
    for (const WeightFormat format : k4BitFormats)
      EXPECT_TRUE(make(shape.k % 3 == 0 ? DType::kFp16 : DType::kBf16, format, shape).is_right());
  }
}

TEST_P(GroupedGemmLibrary, BlocksTakeManyTilesIn4Bits) {
  std::vector<std::int32_t> counts(kMaxExperts);
  for (const std::size_t most : {3, 23}) {
    for (std::size_t e = 0; e < counts.size(); ++e) counts[e] = static_cast<std::int32_t>(e % most);
    EXPECT_TRUE(make(DType::kFp16, WeightFormat::kMxfp4, {counts, 24, 160}).is_right());
  }
  EXPECT_TRUE(make(DType::kBf16, WeightFormat::kGptq, {{0, 0, 0}, 24, 168}).is_right());
  EXPECT_TRUE(make(DType::kBf16, WeightFormat::kGptq, {{5, 0, 7}, 24, 168}).sees_what_the_preceding_kernel_wrote());
  EXPECT_TRUE(make(DType::kBf16, WeightFormat::kGptq, {{5, 0, 70}, 24, 168}).sees_what_the_preceding_kernel_wrote());
}

TEST_P(GroupedGemmLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const WeightFormat format : kWeightFormats) {
    EXPECT_TRUE(make(DType::kBf16, format, {{5, 0, 70}}).gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(make(DType::kBf16, format, {{5, 0, 70}}).sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, GroupedGemmLibrary, testing::ValuesIn(library_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(GroupedGemmArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<std::int32_t, 16> memory{};
  void* const any = memory.data();
  const auto status = status_with(
      grouped_gemm,
      {DType::kBf16, WeightFormat::kPlain, 2, 4, 8, 8, memory.data(), 0, any, 8, nullptr, {any, 8}, any, 8});
  EXPECT_EQ(status([](auto& a) { a.m = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.experts = kMaxExperts + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.capacity = 3; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.k = 4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y_stride = 9; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.counts = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.format = WeightFormat::kFp8; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.format = WeightFormat::kMxfp4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
