#include "bench/harness/report/context.h"

#include <gtest/gtest.h>

namespace kernelmark::bench {
namespace {

std::string warning(const std::string& capability, const std::string& code) {
  return warn_of_portable_code({.name = "Card", .compute_capability = capability, .kernel_architecture = code})
      .value_or("");
}

TEST(Context, OnlyAHopperCardWithoutWgmmaGetsAWarning) {
  EXPECT_TRUE(warning("9.0", "sm_80").starts_with("Card runs kernels built for sm_80, without wgmma"));
  EXPECT_TRUE(warning("9.0", "sm_90").starts_with("Card runs kernels built for sm_90, without wgmma"));
  EXPECT_EQ(warning("9.0", "sm_90a"), "");
  EXPECT_EQ(warning("8.9", "sm_80"), "");
  EXPECT_EQ(warning("none", "none"), "");
}

}  // namespace
}  // namespace kernelmark::bench
