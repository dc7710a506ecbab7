#include "bench/harness/plan/shard.h"

#include <algorithm>

#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

std::vector<std::string> some_cases(int count) {
  std::vector<std::string> cases(count);
  for (int i = 0; i < count; ++i) cases[i] = "op/model/role/bf16/rows:" + std::to_string(i + 1);
  return cases;
}

/// The number of each case's shard, or -1 unless exactly one has it.
std::vector<std::int64_t> owners(const std::vector<std::string>& cases, std::int64_t count) {
  std::vector<std::int64_t> owner(cases.size());
  for (std::int64_t number = 1; number <= count; ++number) {
    const std::vector<bool> share = Shard{number, count}.share_of(cases);
    for (std::size_t i = 0; i < cases.size(); ++i) {
      if (share[i]) owner[i] = owner[i] == 0 ? number : -1;
    }
  }
  std::ranges::replace(owner, 0, -1);
  return owner;
}

TEST(Shard, GivesEveryCaseToOneShardAndSharesDifferByAtMostOne) {
  for (const int cases : {0, 1, 7, 64, 501}) {
    for (const int count : {1, 2, 3, 8, 70}) {
      const auto owner = owners(some_cases(cases), count);
      EXPECT_EQ(std::ranges::count(owner, -1), 0);
      for (int number = 1; number <= count; ++number) {
        EXPECT_GE(std::ranges::count(owner, number), cases / count);
        EXPECT_LE(std::ranges::count(owner, number), (cases + count - 1) / count);
      }
    }
  }
}

TEST(Shard, IgnoresTheOrderOfTheCases) {
  auto cases = some_cases(100);
  auto owner = owners(cases, 7);
  std::ranges::reverse(cases);
  std::ranges::reverse(owner);
  EXPECT_EQ(owners(cases, 7), owner);
}

TEST(Shard, MovesFewCasesWhenOneIsAddedInFront) {
  auto cases = some_cases(200);
  const auto before = owners(cases, 8);
  cases.insert(cases.begin(), "op/model/role/bf16/rows:0");
  const auto after = owners(cases, 8);
  int moved = 0;
  for (std::size_t i = 0; i < before.size(); ++i) moved += before[i] != after[i + 1] ? 1 : 0;
  EXPECT_LE(moved, 8);
}

TEST(Shard, RefusesWhatIsNoPartOfAWhole) {
  EXPECT_EQ(Shard::parse("2/8").to_string(), "2/8");
  EXPECT_TRUE(test::refuses([] { Shard::parse("0/4"); }, "shards count from 1 to 4"));
  EXPECT_TRUE(test::refuses([] { Shard::parse("5/4"); }, "shards count from 1 to 4"));
  EXPECT_TRUE(test::refuses([] { Shard::parse("3"); }, "expected i/N"));
}

}  // namespace
}  // namespace kernelmark::bench
