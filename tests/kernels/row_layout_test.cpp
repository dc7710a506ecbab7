#include "kernels/common/row_layout.h"

#include <gtest/gtest.h>

#include <set>

namespace kernelmark::detail {
namespace {

constexpr DeviceTraits kHopper{.sm_count = 132, .hopper = true};
constexpr DeviceTraits kAmpere{.sm_count = 108, .hopper = false};

TEST(RowLayout, EveryChoiceHoldsTheRowAndEveryLayoutIsChosen) {
  std::set<int> chosen;
  for (const DeviceTraits& device : {kHopper, kAmpere}) {
    for (const std::int64_t rows : {1, 100, 100'000}) {
      for (std::int64_t vectors = 1; vectors <= 20'000; ++vectors) {
        const auto index = choose_row_layout(rows, vectors, device);
        ASSERT_EQ(index.has_value(), vectors <= (device.hopper ? 16384 : 2048)) << vectors;
        if (!index) continue;
        const RowLayout& layout = kRowLayouts.at(*index);
        ASSERT_GE(layout.capacity(), vectors);
        ASSERT_TRUE(device.hopper || layout.cluster == 1);
        chosen.insert(*index);
      }
    }
  }
  EXPECT_EQ(chosen.size(), kRowLayouts.size());
}

TEST(RowLayout, OnlyHopperPrefetchesAndOnlyLargeMatrices) {
  EXPECT_EQ(choose_prefetch_rows(4096, 8192, kHopper), 528);
  EXPECT_EQ(choose_prefetch_rows(512, 8192, kHopper), 0);
  EXPECT_EQ(choose_prefetch_rows(4096, 8192, kAmpere), 0);
}

}  // namespace
}  // namespace kernelmark::detail
