// The table of trials and the tuning file.
#include <gtest/gtest.h>

#include <fstream>
#include <thread>

#include "bench/model/input_error.h"
#include "bench/tune/history.h"
#include "bench/tune/winners.h"
#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

namespace fs = std::filesystem;

class TuneFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "kernelmark-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  void TearDown() override { fs::remove_all(folder_); }

  [[nodiscard]] fs::path write(const std::string& text) const {
    std::ofstream(folder_ / "file") << text;
    return folder_ / "file";
  }

  fs::path folder_;
};

TEST_F(TuneFiles, ATableComesBackByTaskWithEachConfigsLatestTime) {
  const fs::path path = write("\xEF\xBB\xBFop,shape,config,time_us\r\n\r\n\"a\", n:1 ,x:1/y:2,5");
  append_to_table(path,
                  {{"b", "", {{"x", 1}}, 0.125}, {"a", "n:1", {{"y", 2}, {"x", 1}}, 3}, {"a", "n:1", {{"x", 2}}, 4}});
  History history;
  history.read_table(path);
  ASSERT_EQ(history.tasks().size(), 2U);
  EXPECT_EQ(history.tasks()[0].times_us, (std::vector<double>{3, 4}));
  EXPECT_EQ(history.tasks()[1].times_us, std::vector<double>{0.125});
}

TEST_F(TuneFiles, ColumnsAreFoundByNameButOnlyOurOwnOrderIsAppendedTo) {
  const fs::path path = write("Time_us,note,config,shape,op,\n2.5,any,x:1,n:1,a,\n,,,,,\n");
  History history;
  history.read_table(path);
  EXPECT_EQ(history.tasks().at(0).times_us, std::vector<double>{2.5});
  EXPECT_TRUE(test::refuses([&] { history.read_table(path, /*to_append=*/true); }, "expected the header"));
}

TEST_F(TuneFiles, ABadRowIsNamedByItsLine) {
  for (const auto& row : {std::pair{"a,n:1,x:1", "file:2: 3 fields"},
                          {",n:1,x:1,2", "file:2: the op is empty"},
                          {"a,n,x:1,2", "file:2: shape: expected axis:value"},
                          {"a,n:1,x:1.5,2", "file:2: config: expected named integers"},
                          {"a,n:1,x:1,0", "file:2: time_us: "},
                          {"a,n:1,x:1,nan", "file:2: time_us: "}}) {
    const fs::path path = write(std::string("op,shape,config,time_us\n") + row.first);
    EXPECT_TRUE(test::refuses([&] { History().read_table(path); }, row.second));
  }
}

TEST_F(TuneFiles, TheFirstFormatOpensWhole) {
  const Winners winners = read_winners(write(R"(version: 1
gpus:
  "NVIDIA H100 80GB HBM3":
    "rmsnorm.mine":
      bf16:
        "rows:1/cols:896": {config: "threads:128/vectors:1", time_us: 1.447, built_in_us: 1.5}
)"));
  const Winner& winner = winners.at({"NVIDIA H100 80GB HBM3", "rmsnorm.mine", "bf16", "rows:1/cols:896"});
  EXPECT_EQ(winner.config, (LaunchConfig{{"threads", 128}, {"vectors", 1}}));
  EXPECT_EQ(winner.time_us, 1.447);
  EXPECT_EQ(winner.built_in_us, 1.5);
}

TEST_F(TuneFiles, AMergeReplacesOnlyItsOwnWinnersAndKeepsLinksAndModes) {
  const WinnerKey odd{"a \"card\":\\ #1\n", "op", "fp16", ""};
  const WinnerKey plain{"card", "op", "bf16", "n:1"};
  const fs::path link = folder_ / "link";
  fs::create_symlink(write(""), link);
  fs::permissions(link, fs::perms::owner_read | fs::perms::owner_write);
  merge_winners(link, {{odd, {{{"x", 1}}}}, {plain, {{{"x", 2}}}}});
  merge_winners(link, {{plain, {{{"x", 3}}}}});

  const Winners winners = read_winners(folder_ / "file");
  EXPECT_EQ(winners.at(odd).config["x"], 1);
  EXPECT_EQ(winners.at(plain).config["x"], 3);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(link).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(TuneFiles, WritersAtOneTimeLoseNothing) {
  constexpr int kWriters = 4;
  constexpr int kEach = 25;
  const auto write_some = [&](int writer) {
    for (int i = 0; i < kEach; ++i) {
      const std::string shape = "n:" + std::to_string(writer * kEach + i);
      merge_winners(folder_ / "winners", {{{"card", "op", "bf16", shape}, {{{"x", i}}}}});
      append_to_table(folder_ / "table", {{"op", shape, {{"x", i}}, 1}});
    }
  };
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) writers.emplace_back(write_some, writer);
  writers.clear();

  History history;
  history.read_table(folder_ / "table");
  EXPECT_EQ(std::ssize(history.tasks()), kWriters * kEach);
  EXPECT_EQ(std::ssize(read_winners(folder_ / "winners")), kWriters * kEach);
}

TEST_F(TuneFiles, OneLargerThanAConfigMayBeStillOpens) {
  Winners many;
  for (int n = 0; n < 30'000; ++n) many[{"card", "op", "bf16", "n:" + std::to_string(n)}] = {{{"threads", n}}, 1, 2};
  merge_winners(folder_ / "winners", many);
  EXPECT_GT(fs::file_size(folder_ / "winners"), 1U << 20);
  EXPECT_EQ(read_winners(folder_ / "winners").size(), many.size());
}

}  // namespace
}  // namespace kernelmark::bench
