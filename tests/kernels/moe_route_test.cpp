// moe_route and its baseline, on every path: on cases worked out by hand, and against the float64 reference.
#include <fmt/format.h>

#include <numeric>

#include "baselines/moe/route_reference.cuh"
#include "baselines/moe/thrust.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

using Floats = std::vector<float>;

struct Choice {
  std::vector<std::int32_t> ids;
  std::vector<double> weights;
};

class MoeRoute : public PathTest {
 protected:
  /// `a` has no pointers. Without `by_hand`, the reference says what is right.
  Trial make(MoeRouteArgs a, const Floats& all_logits, const Floats& biases = {}, std::optional<Choice> by_hand = {}) {
    a.tokens = std::ssize(all_logits) / a.experts;
    Trial trial(device(), a.dtype, fmt::format("{} of {} experts in {} groups", a.top, a.experts, a.groups));
    Matrix& logits = trial.input_of(a.dtype, a.tokens, a.experts, {.padding = 3, .offset = 1});
    for (std::int64_t i = 0; i < std::ssize(all_logits); ++i) logits.set(i / a.experts, i % a.experts, all_logits[i]);
    Matrix& bias = trial.input_of(DType::kFp32, 1, a.experts);
    for (std::int64_t e = 0; e < std::ssize(biases); ++e) bias.set(0, e, biases[e]);
    Matrix& ids = trial.input_of(DType::kInt32, a.tokens, a.top);
    Matrix& weights = trial.input_of(DType::kFp32, a.tokens, a.top);
    const auto args = [&](Side side) {
      a.logits = logits.on(side);
      a.logits_stride = logits.stride();
      a.bias = biases.empty() ? nullptr : static_cast<float*>(bias.on(side));
      a.ids = static_cast<std::int32_t*>(ids.on(side));
      a.weights = static_cast<float*>(weights.on(side));
      return a;
    };
    const Choice right = by_hand ? *by_hand : reference_choice(args(Side::kHost));
    trial.expect(ids, 1, [&](std::int64_t t, std::int64_t j) {
      return Expected{static_cast<double>(right.ids[t * a.top + j]), 0};
    });
    trial.expect(weights, a.experts, [&](std::int64_t t, std::int64_t j) {
      return Expected{right.weights[t * a.top + j], 2 * right.weights[t * a.top + j]};
    });
    a.options = trial.with_workspace(GetParam().options, baselines::thrust_moe_route_workspace(a));
    trial.set_launch(GetParam().bind(args(Side::kTwin), moe_route, baselines::thrust_moe_route));
    return trial;
  }

  static Floats random_values(std::int64_t count, float size) {
    std::mt19937 random(count);
    Floats values(count);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-size, size)(random); });
    return values;
  }

 private:
  static Choice reference_choice(const MoeRouteArgs& a) {
    const baselines::RouteReference route(a);
    Choice all{std::vector<std::int32_t>(a.tokens * a.top), {}};
    std::vector<double> scores(a.experts);
    std::vector<double> groups(a.groups);
    for (std::int64_t token = 0; token < a.tokens; ++token) {
      const double log_sum = route.log_sum_exp(token);
      for (std::int64_t e = 0; e < a.experts; ++e) scores[e] = route.score(token, e, log_sum);
      for (std::int64_t g = 0; g < a.groups; ++g) groups[g] = route.group_score(scores.data(), g);
      std::int32_t* ids = &all.ids[token * a.top];
      route.select(scores.data(), groups.data(), ids);
      EXPECT_TRUE(route.accepts(scores.data(), groups.data(), ids));
      for (std::int64_t j = 0; j < a.top; ++j) all.weights.push_back(route.weight(scores.data(), ids, j));
    }
    return all;
  }
};

TEST_P(MoeRoute, APaddingRowOfNanGetsDistinctIdsAndFiniteWeights) {
  Floats logits(16, NAN);
  std::iota(logits.begin() + 8, logits.end(), 0.0F);
  const double first = 1 / (1 + std::exp(-1.0));
  EXPECT_TRUE(make({.experts = 8, .top = 2}, logits, {}, Choice{{0, 1, 7, 6}, {0, 0, first, 1 - first}}).is_right());
  EXPECT_TRUE(
      make({.scoring = Scoring::kSigmoid, .experts = 8, .top = 2, .groups = 2}, logits, Floats(8, 0)).is_right());
}

TEST_P(MoeRoute, ADroppedGroupLosesToNegativeScores) {
  const MoeRouteArgs a{.scoring = Scoring::kSigmoid, .experts = 4, .top = 2, .groups = 2};
  EXPECT_TRUE(make(a, Floats(4, 0), {-1, -1.1F, -2, -2}, Choice{{0, 1}, {0.5, 0.5}}).is_right());
}

TEST_P(MoeRoute, AGroupsScoreIsTheSumOfItsBestTwoOrItsBest) {
  MoeRouteArgs a{.scoring = Scoring::kSigmoid, .experts = 4, .top = 2, .groups = 2};
  const Floats bias = {0.4F, -0.4F, 0.1F, 0.1F};
  EXPECT_TRUE(make(a, Floats(4, 0), bias, Choice{{2, 3}, {0.5, 0.5}}).is_right());
  a.group_best = 1;
  EXPECT_TRUE(make(a, Floats(4, 0), bias, Choice{{0, 1}, {0.5, 0.5}}).is_right());
}

TEST_P(MoeRoute, TheBiasSelectsButDoesNotWeighAtEverySize) {
  for (const std::int64_t experts : {8, 32, 33, 64, 128, 160, 256, 384, 512, 1024}) {
    Floats bias(experts, 0);
    std::fill_n(bias.begin(), 8, 1.0F);
    const MoeRouteArgs a{.scoring = Scoring::kSigmoid, .experts = experts, .top = 8, .renormalize = false};
    EXPECT_TRUE(
        make(a, Floats(experts, 0), bias, Choice{{0, 1, 2, 3, 4, 5, 6, 7}, std::vector<double>(8, 0.5)}).is_right());
  }
}

TEST_P(MoeRoute, ASmallCaseOfEachModelsRouter) {
  const std::vector<MoeRouteArgs> routers = {
      {.experts = 8, .top = 2},
      {.experts = 60, .top = 4, .renormalize = false},
      {.experts = 128, .top = 8},
      {.experts = 160, .top = 6, .groups = 8, .keep = 3, .group_best = 1, .renormalize = false, .scale = 16},
      {.scoring = Scoring::kSigmoid, .experts = 256, .top = 8, .groups = 8, .keep = 4, .scale = 2.5F},
      {.scoring = Scoring::kSigmoid, .experts = 384, .top = 8},
      {.scoring = Scoring::kSigmoid, .experts = 30, .top = 3, .groups = 30, .keep = 5},
      {.scoring = Scoring::kSigmoid, .experts = 1020, .top = 32, .groups = 3, .keep = 2}};
  for (MoeRouteArgs a : routers) {
    for (const DType dtype : kDTypes) {
      a.dtype = dtype;
      const Floats bias = a.scoring == Scoring::kSigmoid ? random_values(a.experts, 0.1F) : Floats();
      EXPECT_TRUE(make(a, random_values(9 * a.experts, 4), bias).is_right());
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, MoeRoute, testing::ValuesIn(every_path(/*with_cub=*/false)), path_name);

class MoeRouteLibrary : public MoeRoute {};

TEST_P(MoeRouteLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  const MoeRouteArgs a{.scoring = Scoring::kSigmoid, .experts = 64, .top = 4, .groups = 4, .keep = 2};
  EXPECT_TRUE(make(a, random_values(640, 4), random_values(64, 0.1F)).gives_the_same_bits_from_a_graph());
  EXPECT_TRUE(make(a, random_values(640, 4), random_values(64, 0.1F)).sees_what_the_preceding_kernel_wrote());
}

INSTANTIATE_TEST_SUITE_P(Paths, MoeRouteLibrary, testing::ValuesIn(weightless_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(MoeRouteArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  std::array<float, 8> values{};
  std::array<std::int32_t, 8> ids{};
  const auto status = status_with(moe_route, {.tokens = 1,
                                              .experts = 8,
                                              .top = 3,
                                              .logits = values.data(),
                                              .logits_stride = 8,
                                              .ids = ids.data(),
                                              .weights = values.data()});
  EXPECT_EQ(status([](auto& a) { a.tokens = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.top = 9; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.groups = 3; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.groups = 4; }), cudaErrorInvalidValue);  // One group of 2 has no top 3.
  EXPECT_EQ(status([](auto& a) { a.logits_stride = 7; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.ids = nullptr; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
