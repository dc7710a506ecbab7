// The MoE layer and its baseline, on every path, against the float64 reference.
#include <fmt/format.h>

#include "baselines/moe/per_expert.h"
#include "baselines/moe/reference.cuh"
#include "baselines/quantize/reference.cuh"
#include "bench/harness/measure/comparison.h"
#include "tests/support/experts.h"

namespace kernelmark::test {
namespace {

struct LayerSizes {
  std::int64_t tokens;
  std::int64_t experts;
  std::int64_t top;
  std::int64_t hidden = 256;
  std::int64_t inter = 128;
  Activation activation = Activation::kSwiglu;
  /// Ids are drawn from -1 to this, so with more than `experts` some are other ranks', before and after this one's.
  std::int64_t all_experts = 0;
};

class Moe : public PathTest {
 protected:
  /// A token may pick an expert twice.
  Trial make(DType dtype, WeightFormat format, const LayerSizes& s, unsigned seed = 0) {
    Trial trial(device(), dtype,
                fmt::format("{} tokens, {} of {} experts, {} x {}, format {}, activation {}", s.tokens, s.top,
                            s.experts, s.hidden, s.inter, static_cast<int>(format), static_cast<int>(s.activation)));
    const bool fp8 = format == WeightFormat::kFp8;
    const bool has_bias = s.activation == Activation::kClamped;
    Matrix& x = trial.input(s.tokens, s.hidden, {-1, 1}, {.padding = 8});
    Matrix& ids = trial.input_of(DType::kInt32, s.tokens, s.top);
    Matrix& weights = trial.input_of(DType::kFp32, s.tokens, s.top);
    std::mt19937 random(seed);
    ids.fill(random, s.all_experts > 0 ? -1.4F : -0.4F, static_cast<float>(std::max(s.experts, s.all_experts)) - 0.6F);
    weights.fill(random, 0.25F, 1);
    const auto root = [](std::int64_t size) { return std::sqrt(static_cast<float>(size)); };
    const TrialExperts gate_up(trial, dtype, format, s.experts, 2 * s.inter, s.hidden, 12 / root(s.hidden), has_bias);
    const TrialExperts down(trial, dtype, format, s.experts, s.hidden, s.inter, 1 / root(s.inter), has_bias);
    Matrix& y = trial.output(s.tokens, s.hidden, {.padding = 24});
    ids_ = &ids;
    y_ = &y;

    const auto args = [&](Side side) {
      return MoeArgs{dtype,
                     format,
                     s.activation,
                     s.tokens,
                     s.experts,
                     s.top,
                     s.hidden,
                     s.inter,
                     x.on(side),
                     x.stride(),
                     static_cast<std::int32_t*>(ids.on(side)),
                     static_cast<float*>(weights.on(side)),
                     s.all_experts > 0 ? 2 : 0,
                     gate_up.on(side),
                     down.on(side),
                     y.on(side),
                     y.stride(),
                     GetParam().options,
                     s.all_experts};
    };
    const MoeArgs host = args(Side::kHost);
    const std::vector<double> h = activations(host, gate_up.reference());
    const baselines::ExpertReference second = down.reference();
    const auto formula = [&](std::int64_t token, std::int64_t col) {
      baselines::Dot sum{};
      for (std::int64_t slot = token * s.top; slot < (token + 1) * s.top; ++slot) {
        const std::int64_t expert = baselines::local_expert(host, slot);
        if (expert >= 0) sum.add(second.dot(&h[slot * s.inter], expert, col), host.weights[slot]);
      }
      return Expected{sum.value, 4 * std::sqrt(sum.squares)};
    };
    trial.expect(y, s.inter, formula,
                 {.term_error = fp8 ? bench::unit_roundoff(DType::kE4m3) : 2 * bench::unit_roundoff(dtype)});

    MoeArgs launched = args(Side::kTwin);
    const auto bytes = static_cast<std::int64_t>(moe_workspace_bytes(launched));
    launched.options = trial.with_workspace(
        launched.options,
        GetParam().kind == Path::kLibrary ? bytes : baselines::PerExpertGemms::workspace_bytes(launched));
    launch_ = GetParam().bind<MoeArgs>(
        launched, moe, [](const MoeArgs& a, Executor executor) { return baselines::PerExpertGemms()(a, executor); });
    trial.set_launch(launch_);
    return trial;
  }

  void check_all(const std::vector<LayerSizes>& layers) {
    for (const LayerSizes& s : layers) {
      for (const DType dtype : {DType::kFp16, DType::kBf16}) {
        EXPECT_TRUE(make(dtype, WeightFormat::kPlain, s).is_right());
        if (s.hidden % kScaleBlock != 0 || s.inter % kScaleBlock != 0) continue;
        EXPECT_TRUE(make(dtype, WeightFormat::kFp8, s).is_right());
      }
    }
  }

  // Of the newest trial.
  Matrix* ids_ = nullptr;
  Matrix* y_ = nullptr;
  std::function<cudaError_t(Executor)> launch_;

 private:
  static std::vector<double> activations(const MoeArgs& a, const baselines::ExpertReference& first) {
    const baselines::QuantizeReference x(
        QuantizeArgs{a.dtype, DType::kE4m3, Scaling::kBlock, a.tokens, a.hidden, a.x, a.x_stride});
    std::vector<double> token(a.hidden);
    std::vector<double> h(a.tokens * a.top * a.inter);
    float scale = 1;
    for (std::int64_t slot = 0; slot < a.tokens * a.top; ++slot) {
      const std::int64_t row = slot / a.top;
      for (std::int64_t col = 0; col < a.hidden; ++col) {
        if (col % kScaleBlock == 0) scale = x.scale(x.largest_magnitude(x.group_of(row, col)));
        token[col] = a.format == WeightFormat::kFp8 ? x.output(row, col, scale) * scale : x.input(row, col);
      }
      const std::int64_t expert = baselines::local_expert(a, slot);
      for (std::int64_t i = 0; i < a.inter && expert >= 0; ++i) {
        h[slot * a.inter + i] = baselines::activate(a.activation, first.dot(token.data(), expert, i).value,
                                                    first.dot(token.data(), expert, a.inter + i).value);
      }
    }
    return h;
  }
};

TEST_P(Moe, ASmallCaseOfEachActivationAtOneTokenAndAtSeveral) {
  for (const Activation activation : {Activation::kSwiglu, Activation::kGeglu, Activation::kClamped})
    check_all({{1, 4, 3, 128, 128, activation}, {5, 4, 2, 128, 128, activation}});
}

TEST_P(Moe, OtherRanksIdsAddNothing) {
  check_all({{1, 3, 6, 128, 128, Activation::kClamped, 8},
             {2, 3, 2, 128, 128, Activation::kSwiglu, 64},
             {9, 3, 2, 128, 128, Activation::kClamped, 8}});
}

TEST_P(Moe, RaggedWidths) {
  check_all({{1, 3, 2, 72, 40}, {1, 3, 2, 96, 32}, {7, 3, 2, 328, 200, Activation::kClamped}});
}

INSTANTIATE_TEST_SUITE_P(Paths, Moe, testing::ValuesIn(every_path(/*with_cub=*/false)), path_name);

class MoeLibrary : public Moe {};

TEST_P(MoeLibrary, ASmallCaseOfEachTile) {
  for (const std::int64_t tokens : {8, 20, 48, 70, 100, 250})
    check_all({{tokens, 2, 2, 128, 128, Activation::kClamped}});
}

TEST_P(MoeLibrary, ASmallCaseOfEachTileIn4Bits) {
  for (const std::int64_t tokens : {1, 9, 20, 60, 140}) {
    for (const WeightFormat format : k4BitFormats)
      EXPECT_TRUE(
          make(tokens == 9 ? DType::kFp16 : DType::kBf16, format, {tokens, 3, 2, 160, 192, Activation::kClamped})
              .is_right());
  }
}

TEST_P(MoeLibrary, RaggedWidthsAndOtherRanksIdsIn4Bits) {
  EXPECT_TRUE(make(DType::kBf16, WeightFormat::kGptq, {70, 3, 2, 1608, 48, Activation::kGeglu}).is_right());
  EXPECT_TRUE(make(DType::kFp16, WeightFormat::kMxfp4, {2, 3, 4, 1632, 864, Activation::kSwiglu, 8}).is_right());
  EXPECT_TRUE(make(DType::kFp16, WeightFormat::kAwq, {90, 3, 4, 72, 64, Activation::kSwiglu, 8}).is_right());
}

TEST_P(MoeLibrary, RowsLongerThanThePipeline) { check_all({{20, 2, 2, 1664, 128}, {9, 3, 2, 128, 896}}); }

TEST_P(MoeLibrary, TilesOfEveryHeightWithRaggedWidths) {
  for (const std::int64_t tokens : {50, 60, 72, 150, 245, 270, 380})
    check_all({{tokens, 3, 3, 328, 200, Activation::kClamped}});
}

TEST_P(MoeLibrary, ManyRowsForEachExpertAndManyExperts) {
  check_all({{150, 2, 2, 128, 128}, {1200, 70, 8, 16, 8}, {40, kMaxExperts, kMaxTop, 32, 8}, {300, 600, 1, 8, 136}});
}

TEST_P(MoeLibrary, SeveralTokensOfFewSlotsForEachExpert) { check_all({{8, 64, 4, 128, 128}, {3, 24, 4, 256, 128}}); }

TEST_P(MoeLibrary, OneTokenWithRowsLongerThanABlocksLoads) { check_all({{1, 2, 2, 16640, 32}, {1, 2, 9, 128, 2176}}); }

TEST_P(MoeLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const WeightFormat format : {WeightFormat::kPlain, WeightFormat::kFp8, WeightFormat::kMxfp4}) {
    for (const LayerSizes& s : {LayerSizes{1, 4, 3, 128}, {20, 4, 3, 128}}) {
      EXPECT_TRUE(make(DType::kBf16, format, s).gives_the_same_bits_from_a_graph());
      EXPECT_TRUE(make(DType::kBf16, format, s).sees_what_the_preceding_kernel_wrote());
    }
  }
}

TEST_P(MoeLibrary, OneGraphServesEveryRouting) {
  for (const LayerSizes& s : {LayerSizes{1, 8, 3}, {70, 8, 3}}) {
    Trial trial = make(DType::kBf16, WeightFormat::kPlain, s);
    ASSERT_TRUE(trial.is_right());
    const auto graph = device().record({[&](cudaStream_t) { return launch_(device().executor()); }}, /*as_graph=*/true);
    std::mt19937 random(1);
    for (const Range experts : {Range{0, 7}, {5, 5}, {-3, 20}, {9, 9}}) {
      ids_->fill(random, experts.low, experts.high);
      ids_->upload();
      KERNELMARK_CUDA(launch_(device().executor()));
      device().synchronize();
      const auto direct = y_->download();
      y_->upload();
      graph->run();
      EXPECT_EQ(y_->download(), direct) << "ids from " << experts.low;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, MoeLibrary, testing::ValuesIn(library_paths()), path_name);

TEST(MoeReference, ActivationsHaveTheirPublishedValues) {
  EXPECT_NEAR(baselines::activate(Activation::kSwiglu, 1, 2), 1.4621171573, 1e-9);
  EXPECT_NEAR(baselines::activate(Activation::kGeglu, 1, 2), 1.6823839812, 1e-9);
  EXPECT_NEAR(baselines::activate(Activation::kClamped, 9, -9), -41.9997187, 1e-6);
}

// These return before they touch CUDA, so they need no GPU.
TEST(MoeArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(256) std::array<float, 16> memory{};
  void* const any = memory.data();
  const auto status = status_with(moe, {DType::kBf16,
                                        WeightFormat::kPlain,
                                        Activation::kSwiglu,
                                        1,
                                        2,
                                        2,
                                        8,
                                        8,
                                        any,
                                        8,
                                        static_cast<std::int32_t*>(any),
                                        memory.data(),
                                        0,
                                        {any, 8},
                                        {any, 8},
                                        any,
                                        8,
                                        {.workspace = any, .workspace_bytes = 1 << 20}});
  EXPECT_EQ(status([](auto& a) { a.tokens = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.options.workspace_bytes = moe_workspace_bytes(a) - 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.top = kMaxTop + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.inter = 4; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.format = WeightFormat::kFp8; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.format = WeightFormat::kGptq; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.down.data = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.first_expert = -1; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
