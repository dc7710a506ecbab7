#include "bench/logits/fit.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <vector>

namespace kernelmark::bench {
namespace {

using baselines::Filters;

/// What the fit says of 1024 draws in proportion to `weights`; empty if nothing.
std::string verdict(const std::vector<double>& logits, const Filters& filters, const std::vector<double>& weights,
                    int seed = 1) {
  std::mt19937 random(seed);
  std::discrete_distribution<std::int32_t> token(weights.begin(), weights.end());
  std::vector<std::int32_t> draws(1024);
  for (std::int32_t& each : draws) each = token(random);
  return misfit(logits, filters, 1e-5, draws).value_or("");
}

TEST(Fit, ARightSamplerPassesWhateverItsSeed) {
  std::vector<double> logits(200);
  std::vector<double> weights(200);
  for (int id = 0; id < 200; ++id) {
    weights[id] = 1.0 / (id * 7 % 200 + 1);
    logits[id] = 2 * std::log(weights[id]);
  }
  for (int seed = 0; seed < 2000; ++seed) ASSERT_EQ(verdict(logits, {2, 200, 1, 0}, weights, seed), "") << seed;
}

TEST(Fit, AnyRuleForTiesAtTheCutPasses) {
  const std::vector<double> logits = {std::log(2.0), 0, 0, -1};
  for (const Filters& filters : {Filters{1, 2, 1, 0}, {1, 4, 0.6, 0}}) {
    for (const std::vector<double>& weights : {std::vector<double>{2, 1, 0, 0}, {2, 0, 1, 0}, {2, 1, 1, 0}})
      EXPECT_EQ(verdict(logits, filters, weights), "");
    EXPECT_EQ(verdict(logits, filters, {2, 1, 1, 0.1}), "it drew token 3, of rank 4, but the filters keep only 3");
  }
}

TEST(Fit, ATopPOnABoundaryMayFallEitherWay) {
  const std::vector<double> logits = {std::log(3.0), 0};
  EXPECT_EQ(verdict(logits, {1, 2, 0.75, 0}, {3, 1}), "");
  EXPECT_EQ(verdict(logits, {1, 2, 0.75, 0}, {3, 0}), "");
  EXPECT_NE(verdict(logits, {1, 2, 0.76, 0}, {3, 0}), "");
  EXPECT_NE(verdict(logits, {1, 2, 0.74, 0}, {3, 1}), "");
}

TEST(Fit, AMissingTokenOrABiasedPlaceFails) {
  const std::vector<double> logits = {std::log(29.0), 0};
  EXPECT_EQ(verdict(logits, {1, 2, 1, 0}, {1, 0}),
            "its draws do not fit the distribution: 1024 of 1024 fell on the 1 likeliest, and about 990 should");
  EXPECT_NE(verdict({0, 0, 0, 0}, {1, 4, 1, 0}, {2, 2, 1, 1}), "");
  EXPECT_NE(verdict({0, 0}, {1, 2, 1, 0}, {1, 1, 1}).find("outside the vocabulary"), std::string::npos);
}

}  // namespace
}  // namespace kernelmark::bench
