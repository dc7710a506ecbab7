#include "bench/moe/routing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace kernelmark::bench {
namespace {

RoutingLoad load_of(std::int64_t tokens, std::int64_t experts, std::int64_t top, std::int64_t skew = 0,
                    std::int64_t ep = 1) {
  return RoutingLoad({.shape = {{"tokens", tokens}, {"experts", experts}, {"top", top}, {"skew", skew}, {"ep", ep}}});
}

std::vector<float> drawn(const Generator& generator, std::int64_t count, std::uint64_t key) {
  std::vector<float> values(count, -1);
  generator.fill(key, values);
  return values;
}

TEST(RoutingLoad, TouchesAsManyExpertsAsEvenRoutingDoes) {
  EXPECT_EQ(load_of(1, 128, 8).active_experts(), 8);
  EXPECT_EQ(load_of(16, 128, 8).active_experts(), 82);
  EXPECT_EQ(load_of(16, 256, 8).active_experts(), 102);
  EXPECT_EQ(load_of(4096, 256, 8, 0, 8).rows(), 4096);
}

TEST(RoutingLoad, SkewFillsAsFewExpertsAsCanHoldItsRows) {
  const std::vector<float> counts = drawn(load_of(64, 128, 8, 25).counts(), 128, 1);
  EXPECT_EQ(std::ranges::count(counts, 64.0F), 2);
}

void expect_what_it_promises(std::int64_t tokens, std::int64_t experts, std::int64_t top, std::int64_t skew,
                             std::int64_t ep) {
  SCOPED_TRACE(testing::Message() << tokens << " " << experts << " " << top << " " << skew << " " << ep);
  const RoutingLoad load = load_of(tokens, experts, top, skew, ep);
  const std::vector<float> ids = drawn(load.ids(), tokens * top, 7);
  for (auto token = ids.begin(); token != ids.end(); token += top)
    ASSERT_EQ(std::ssize(std::set(token, token + top)), top);
  ASSERT_GE(std::ranges::min(ids), 0);
  std::multiset<float> local(ids.begin(), ids.end());
  local.erase(local.begin(), local.lower_bound(static_cast<float>(load.first_expert())));
  EXPECT_EQ(std::ssize(local), load.rows());
  EXPECT_EQ(std::ssize(std::set(local.begin(), local.end())), load.active_experts());
}

TEST(RoutingLoad, EveryDrawHasDistinctIdsAndExactlyItsRowsAndExperts) {
  for (const std::int64_t tokens : {1, 2, 5, 64}) {
    for (const auto& [experts, top] : {std::pair{4, 1}, {4, 4}, {8, 7}, {256, 8}}) {
      for (const std::int64_t skew : {0, 25, 100}) {
        for (const std::int64_t ep : {1, 2, 4}) expect_what_it_promises(tokens, experts, top, skew, ep);
      }
    }
  }
}

TEST(RoutingLoad, EachOperandSetHasAnother) {
  const Generator ids = load_of(4, 64, 4).ids();
  EXPECT_NE(drawn(ids, 16, 1), drawn(ids, 16, 2));
}

}  // namespace
}  // namespace kernelmark::bench
