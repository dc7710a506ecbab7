#include <gtest/gtest.h>

#include <random>
#include <set>

#include "kernels/common/divisor.h"
#include "kernels/gemm/choose_config.h"
#include "tests/support/cards.h"

namespace kernelmark::detail {
namespace {

GemmArgs dense(std::int64_t m, std::int64_t n, std::int64_t k) {
  return {DType::kBf16, m, n, k, nullptr, k, nullptr, k, nullptr, n};
}

void expect_servable(const GemmProblem& a, const DeviceTraits& device, const DecodeConfig& config) {
  EXPECT_TRUE(inputs_aligned(a) || !kDecodeTiles.at(config.tile).aligned);
  EXPECT_TRUE(kDecodeTiles.at(config.tile).serves(a.fp8));
  EXPECT_TRUE(config.warps >= 1 && config.warps <= DecodeConfig::kMaxWarps);
  EXPECT_LE(config.split, device.hopper ? kMaxCluster : 1);
  EXPECT_LE(config.shared_bytes(), 98 << 10);
}

void expect_servable(const GemmProblem& a, const DeviceTraits& device, const StreamConfig& config) {
  EXPECT_TRUE(inputs_aligned(a) && config.holds(a, device));
}

void expect_servable(const GemmProblem& a, const DeviceTraits& /*device*/, const TiledConfig& config) {
  EXPECT_EQ(config.aligned, inputs_aligned(a));
  EXPECT_EQ(config.warps, config.aligned && !a.fp8 ? TiledConfig::kFewWarps : TiledConfig::kManyWarps);
}

void expect_servable(const GemmProblem& a, const DeviceTraits& device, const PersistentConfig& config) {
  EXPECT_TRUE(kPersistentTiles.at(config.tile).allows(config.multicast));
  EXPECT_TRUE(device.wgmma && inputs_aligned(a) && output_aligned(a));
}

void expect_servable(const GemmProblem& a, const DeviceTraits& device, const SplitKConfig& config) {
  EXPECT_TRUE(device.wgmma && inputs_aligned(a));
  EXPECT_LE(config.split, HopperTile::k_blocks(a));
  EXPECT_LE(config.split * (config.multicast == Multicast::kNone ? 1 : 2), kMaxCluster);
}

TEST(GemmConfig, EveryChoiceSuitsItsArgumentsAndCardAndEveryTileIsChosen) {
  std::mt19937 random(2026);
  const auto size = [&](unsigned bits) { return 1 + static_cast<std::int64_t>(random() % (1U << random() % bits)); };
  std::set<std::pair<std::size_t, int>> chosen;
  for (int i = 0; i < 30'000; ++i) {
    const GemmArgs args = dense(size(14), size(15) * (i % 5 == 0 ? 1 : 8), size(13) * (i % 7 == 0 ? 1 : 8));
    const DeviceTraits& device = i % 3 == 0 ? kAmpere : kHopper;
    const GemmConfig config = choose_gemm_config(args, device);
    std::visit(
        [&](const auto& own) {
          expect_servable(args, device, own);
          if constexpr (requires { own.tile; }) chosen.emplace(config.index(), own.tile);
        },
        config);
    ASSERT_FALSE(HasFailure()) << args.m << " x " << args.n << " x " << args.k;
  }
  EXPECT_EQ(chosen.size(), kDecodeTiles.size() + kPersistentTiles.size() + kSplitKTiles.size());
}

TEST(GemmConfig, E4m3GetsOnlyKernelsThatExistForIt) {
  std::mt19937 random(2026);
  const auto size = [&](unsigned bits) { return 1 + static_cast<std::int64_t>(random() % (1U << random() % bits)); };
  std::set<std::size_t> kernels;
  for (int i = 0; i < 10'000; ++i) {
    const std::int64_t n = 8 * size(14);
    const std::int64_t k = size(11) * (i % 7 == 0 ? 1 : 16);
    const GemmProblem args = GemmFp8Args{.m = size(9), .n = n, .k = k, .x_stride = k, .w_stride = k, .y_stride = n};
    const DeviceTraits& device = i % 3 == 0 ? kAmpere : kHopper;
    const GemmConfig config = choose_gemm_config(args, device);
    std::visit([&](const auto& own) { expect_servable(args, device, own); }, config);
    kernels.insert(config.index());
    ASSERT_FALSE(HasFailure()) << args.m << " x " << n << " x " << k;
  }
  EXPECT_EQ(kernels.size(), std::variant_size_v<GemmConfig>);
}

TEST(GemmConfig, ARememberedChoiceDoesNotOutliveTheOutputsAlignment) {
  GemmArgs args = dense(4096, 4096, 4096);
  EXPECT_TRUE(std::holds_alternative<PersistentConfig>(choose_gemm_config(args, kHopper)));
  ++args.y_stride;
  EXPECT_TRUE(std::holds_alternative<SplitKConfig>(choose_gemm_config(args, kHopper)));
}

TEST(TileOrder, VisitsEachTileOnceAndEntersABandWhereItLeftTheLast) {
  for (const auto& [rows, cols, band] :
       {std::array{1U, 1U, 8U}, {3U, 5U, 8U}, {16U, 7U, 4U}, {19U, 6U, 8U}, {5U, 4U, 1U}}) {
    const TileOrder order(rows, cols, band);
    ASSERT_EQ(order.size(), rows * cols);
    std::set<std::pair<unsigned, unsigned>> seen;
    for (unsigned i = 0; i < order.size(); ++i) {
      const auto [row, col] = *seen.emplace(order[i].row, order[i].col).first;
      EXPECT_EQ(row / band, i / (band * cols));
      EXPECT_TRUE(row < rows && col < cols);
      EXPECT_TRUE(i == 0 || i % (band * cols) != 0 || order[i].col == order[i - 1].col);
    }
    EXPECT_EQ(seen.size(), order.size());
  }
}

TEST(Divisor, DividesAsTheOperatorDoes) {
  std::mt19937 random(2026);
  constexpr std::uint32_t kLargest = (1U << 31) - 1;
  for (int i = 0; i < 10'000; ++i) {
    const std::uint32_t value = 1 + random() % (kLargest >> i % 31);
    const std::uint32_t multiple = kLargest / value * value;
    for (const std::uint32_t dividend : {0U, value - 1, value, multiple - 1, multiple, kLargest}) {
      ASSERT_EQ(Divisor(value).quotient(dividend), dividend / value) << dividend << " / " << value;
    }
  }
}

}  // namespace
}  // namespace kernelmark::detail
