#include "kernels/common/row_layout.h"

#include <gtest/gtest.h>

#include <set>

#include "kernels/rmsnorm/bwd_layouts.h"
#include "kernels/softmax/choose_launch.h"
#include "tests/support/cards.h"

namespace kernelmark::detail {
namespace {

/// The most vectors that `layouts` hold, with clusters and without.
void expect_every_layout_chosen(std::span<const RowLayout> layouts, int most_on_hopper, int most_on_ampere) {
  std::set<int> chosen;
  for (const DeviceTraits& device : {kHopper, kAmpere}) {
    for (const std::int64_t rows : {1, 100, 100'000}) {
      for (std::int64_t vectors = 1; vectors <= 21'000; ++vectors) {
        const auto index = choose_row_layout(rows, vectors, device, layouts);
        ASSERT_EQ(index.has_value(), vectors <= (device.hopper ? most_on_hopper : most_on_ampere)) << vectors;
        if (!index) continue;
        const RowLayout& layout = layouts[*index];
        ASSERT_GE(layout.capacity(), vectors);
        ASSERT_TRUE(device.hopper || layout.cluster == 1);
        chosen.insert(*index);
      }
    }
  }
  EXPECT_EQ(chosen.size(), layouts.size());
}

TEST(RowLayout, EveryChoiceHoldsTheRowAndEveryLayoutIsChosen) {
  expect_every_layout_chosen(kRowLayouts, 16384, 2048);
  expect_every_layout_chosen(kPeeledLayouts, 20480, 4096);
  expect_every_layout_chosen(kRmsNormBwdLayouts, 2048, 2048);
  expect_every_layout_chosen(kSoftmaxLayouts, 20480, 768);
  expect_every_layout_chosen(kSoftmaxBwdLayouts, 20480, 256);
}

TEST(RowLayout, OnlyHopperPrefetchesAndOnlyLargeMatrices) {
  EXPECT_EQ(choose_prefetch(4096, 8192, kHopper).ahead, 528);
  EXPECT_EQ(choose_prefetch(4096, 8192, kHopper).below, 4096 - 528);
  EXPECT_EQ(choose_prefetch(512, 8192, kHopper).below, 0);
  EXPECT_EQ(choose_prefetch(4096, 8192, kAmpere).below, 0);
}

}  // namespace
}  // namespace kernelmark::detail
