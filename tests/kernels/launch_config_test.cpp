// The configs' names and lists, for cards that need not be there. test_tuning.py runs every listed config on one.
#include "kernelmark/launch_config.h"

#include <set>

#include "kernelmark/rmsnorm.h"
#include "kernelmark/softmax.h"
#include "kernels/gemm/choose_config.h"
#include "kernels/gemm/knobs.h"
#include "kernels/softmax/choose_launch.h"
#include "kernels/sparse_gemv/config.h"
#include "kernels/w4a16/config.h"
#include "tests/support/cards.h"
#include "tests/support/gpu.h"
#include "tests/support/matrix.h"

namespace kernelmark::detail {
namespace {

constexpr DeviceTraits kAda{84, false, false, 99 << 10};

/// Each config is listed once and is accepted, and stops being so with any one name missing, negative or added.
template <class Accepts>
void expect_sound(const std::vector<LaunchConfig>& configs, const Accepts& accepts) {
  ASSERT_FALSE(configs.empty());
  std::set<std::string> seen;
  for (const LaunchConfig& config : configs) {
    ASSERT_TRUE(seen.insert(config.to_string()).second && accepts(config)) << config.to_string();
  }
  const LaunchConfig& first = configs.front();
  for (const auto& [name, value] : first.knobs()) {
    LaunchConfig negative = first;
    negative.set(name, -1);
    EXPECT_FALSE(accepts(negative)) << negative.to_string();
    std::string misspelt = first.to_string();
    misspelt.insert(misspelt.find(name + ":"), "x");
    EXPECT_FALSE(accepts(LaunchConfig::parse(misspelt).value())) << misspelt;
  }
  EXPECT_FALSE(accepts(LaunchConfig::parse(first.to_string() + "/more:0").value()));
}

TEST(LaunchConfig, ReadsWhatItWritesInAnyOrder) {
  const LaunchConfig config{{"threads", 256}, {"shift", -2}};
  EXPECT_EQ(config.to_string(), "threads:256/shift:-2");
  EXPECT_EQ(LaunchConfig::parse("shift:-2/threads:256"), config);
  EXPECT_NE(LaunchConfig::parse("threads:256"), config);
  EXPECT_NE(LaunchConfig::parse("threads:256/shift:2"), config);
  EXPECT_EQ(config["threads"], 256);
  EXPECT_EQ(config["absent"], 0);
  for (const char* bad : {"", "a", "a:", ":1", "a:1/", "/a:1", "a:1.5", "a:1/a:2", "a/b:1", "a:1:2", "a:2147483648"})
    EXPECT_FALSE(LaunchConfig::parse(bad)) << bad;
}

TEST(LaunchConfig, GemmListsTheBuiltInChoiceFirstAndAcceptsAllThatItLists) {
  for (const DeviceTraits& device : {kHopper, kAda}) {
    for (const std::int64_t m : {1, 5, 16, 33, 200, 4096}) {
      for (const auto& [n, k] : {std::pair{896, 4864}, {131, 64}, {14336, 4097}, {8, 0}}) {
        const GemmArgs args{DType::kBf16, m, n, k, nullptr, k, nullptr, k, nullptr, n};
        const std::vector<LaunchConfig> configs = list_gemm_configs(args, device);
        expect_sound(configs, [&](const LaunchConfig& c) { return find_gemm_config(c, args, device).has_value(); });
        EXPECT_EQ(find_gemm_config(configs.at(0), args, device), choose_gemm_config(args, device));
      }
    }
  }
}

TEST(LaunchConfig, SparseGemvDoesTheSame) {
  for (const DeviceTraits& device : {kHopper, kAda}) {
    for (const bool aligned : {true, false}) {
      for (const auto& shape : {std::pair{128, 896}, {896, 4864}, {14336, 4096}, {4096, 30000}}) {
        const auto find = [&](const LaunchConfig& c) { return find_sparse_config(c, shape.second, aligned, device); };
        const std::vector<LaunchConfig> configs = list_sparse_configs(shape.first, shape.second, aligned, device);
        expect_sound(configs, [&](const LaunchConfig& c) { return find(c).has_value(); });
        EXPECT_EQ(find(configs.at(0)), choose_sparse_config(shape.first, shape.second, aligned, device));
      }
    }
  }
}

TEST(LaunchConfig, The4BitGemmDoesTheSame) {
  for (const DeviceTraits& device : {kHopper, kAda}) {
    for (const std::int64_t m : {1, 9, 33, 200, 100'000}) {
      for (const auto& [n, k] : {std::pair{896, 4864}, {7, 8}, {152064, 8192}}) {
        const GemmW4a16Args args{{DType::kBf16, W4Format::kAwq, n, k, 32}, m};
        const std::vector<LaunchConfig> configs = list_w4_configs(args, device);
        expect_sound(configs, [&](const LaunchConfig& c) { return find_w4_config(c, args, device).has_value(); });
        EXPECT_EQ(choose_w4_config(args, device).tile.tokens > 8, m > 8);
      }
    }
  }
}

TEST(LaunchConfig, The4BitGemmCountsTheSharedMemoryOfBlocksThatShareAnSm) {
  const GemmW4a16Args args{{DType::kBf16, W4Format::kGptq, 5376, 21504}, 1};
  const W4Config config = choose_w4_config(args, kHopper);
  const std::int64_t on_an_sm = ceil_div(config.n_tiles(args) * config.split, kHopper.sm_count);
  EXPECT_LE(on_an_sm * config.shared_bytes(args), kHopper.shared_bytes_per_block);
}

TEST(LaunchConfig, AndSoDoRows) {
  for (const DeviceTraits& device : {kHopper, kAda}) {
    for (const std::int64_t rows : {1, 100'000}) {
      for (std::int64_t width = 1; width < 50'000; width += 1 + width) {
        const RowProblem problem{rows, width, width % 3 != 0, device, kSoftmaxLayouts, 1, {96}, can_walk};
        const std::vector<LaunchConfig> configs = problem.configs();
        expect_sound(configs, [&](const LaunchConfig& c) { return problem.choose(&c).has_value(); });
        const RowConfig first = problem.choose(&configs.at(0)).value();
        EXPECT_EQ(first.layout, problem.choose()->layout);
        EXPECT_EQ(first.prefetch_kb, problem.choose()->prefetch_kb);
      }
    }
  }
}

TEST(LaunchConfig, PeeledRowsKeepEveryWalkAndPreferALayoutThatHoldsThem) {
  for (const DeviceTraits& device : {kHopper, kAda}) {
    for (const std::int64_t cols : {1, 769, 4097, 32001, 151937, 400001}) {
      RowProblem problem{1000, cols, false, device, kSoftmaxLayouts, 1, {96}, can_walk};
      const std::vector<LaunchConfig> walks = problem.configs();
      problem.peel_if_needed(cols, 2);
      const std::vector<LaunchConfig> configs = problem.configs();
      expect_sound(configs, [&](const LaunchConfig& c) { return problem.choose(&c).has_value(); });
      for (const LaunchConfig& walk : walks) EXPECT_EQ(std::ranges::count(configs, walk), 1) << walk.to_string();
      EXPECT_EQ(problem.choose()->layout.has_value(), cols <= (device.hopper ? 151937 : 32001)) << cols;
    }
  }
}

TEST(LaunchConfig, OneForAnotherShapeOrCardIsRefusedWhereItWouldBeWrong) {
  RowProblem rows{64, 4096, true, kHopper, kSoftmaxLayouts, 1, {96}, can_walk};
  const LaunchConfig holds = rows.configs().front();
  ++rows.width;
  EXPECT_FALSE(rows.choose(&holds));
  --rows.width;
  rows.device = kAda;
  EXPECT_FALSE(rows.choose(&holds));

  GemmArgs args{DType::kBf16, 4096, 4096, 4096, nullptr, 4096, nullptr, 4096, nullptr, 4096};
  const LaunchConfig persistent = list_gemm_configs(args, kHopper).front();
  EXPECT_FALSE(find_gemm_config(persistent, args, kAda));
  ++args.y_stride;
  EXPECT_FALSE(find_gemm_config(persistent, args, kHopper));
}

TEST(LaunchConfig, EveryOpRefusesAConfigThatItDoesNotKnow) {
  KERNELMARK_NEEDS_GPU();
  const auto device = bench::open_gpu(0);
  const bench::Buffer buffer = device->allocate(4096);
  std::byte* const a = buffer.get();
  const LaunchConfig unknown{{"threads", 7}};
  const LaunchOptions options{.config = &unknown};
  constexpr DType kType = DType::kBf16;
  for (const cudaError_t status : {rmsnorm({kType, 1, 8, a, 8, a, a, 8, 0, options}, nullptr),
                                   add_rmsnorm({kType, 1, 8, a, 8, a + 16, 8, a, 0, options}, nullptr),
                                   softmax({kType, 1, 8, a, 8, a, 8, options}, nullptr),
                                   softmax_bwd({kType, 1, 8, a, 8, a, 8, a, 8, options}, nullptr),
                                   gemm({kType, 1, 8, 8, a, 8, a, 8, a, 8, options}, nullptr),
                                   sparse_gemv({kType, 8, 8, a, a, 8, a, 0, options}, nullptr)}) {
    EXPECT_EQ(status, cudaErrorInvalidConfiguration);
  }
}

}  // namespace
}  // namespace kernelmark::detail
