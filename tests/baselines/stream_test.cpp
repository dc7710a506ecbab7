// A floor that skipped some of its bytes would be too low, so each variant must be seen to touch them all.
#include "baselines/stream/stream.h"

#include <gtest/gtest.h>

#include <cstring>
#include <memory>
#include <random>

#include "tests/support/gpu.h"
#include "tests/support/matrix.h"

namespace kernelmark::test {
namespace {

using baselines::StreamArgs;

class Stream : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) {
      KERNELMARK_NEEDS_GPU();
    }
    device_ = GetParam() ? bench::open_gpu(0) : bench::open_host();
  }

  static std::vector<baselines::Variant<StreamArgs>> variants() {
    return GetParam() ? baselines::stream_variants() : bench::host_variant<StreamArgs>(baselines::stream_on_host);
  }

  Matrix words(std::int64_t count) {
    Matrix matrix(*device_, DType::kFp32, 1, count, count, 0);
    matrix.fill(random_, 1, 2);
    matrix.upload();
    return matrix;
  }

  void run(const baselines::Variant<StreamArgs>& variant, const StreamArgs& args) {
    ASSERT_EQ(variant.launch(args, device_->executor().stream), cudaSuccess);
    device_->synchronize();
  }

 private:
  std::unique_ptr<bench::Device> device_;
  std::mt19937 random_{7};
};

TEST_P(Stream, CopiesThenFillsAndStaysInBounds) {
  constexpr std::int64_t kRead = 5004;
  constexpr std::int64_t kWritten = 9008;
  for (const auto& variant : variants()) {
    Matrix source = words(kRead);
    Matrix target = words(kWritten);
    const Matrix in_place = words(kRead);
    run(variant, {.transfers = {{{in_place.twin(), 4 * kRead, in_place.twin(), 4 * kRead},
                                 {source.twin(), 4 * kRead, target.twin(), 4 * kWritten}}}});
    auto* expected = static_cast<std::uint32_t*>(target.host());
    std::memcpy(expected, source.host(), 4 * kRead);
    for (std::int64_t i = kRead; i < kWritten; ++i) expected[i] = baselines::filler_word(i);
    EXPECT_TRUE(target.download() == target.bytes()) << variant.label;
    EXPECT_TRUE(in_place.download() == in_place.bytes()) << variant.label;
  }
}

TEST_P(Stream, FindsANeedleAnywhereInWhatItOnlyReads) {
  constexpr std::int64_t kGranules = 300'001;
  Matrix source = words(4 * kGranules);
  const auto* data = static_cast<const std::uint32_t*>(source.host());
  for (const auto& variant : variants()) {
    const auto finds = [&](std::uint32_t needle) {
      const Matrix found = words(1);
      StreamArgs args{.needle = needle, .found = static_cast<std::uint32_t*>(found.twin())};
      args.transfers[2] = {.source = source.twin(), .read_bytes = 16 * kGranules};
      run(variant, args);
      return found.download() != found.bytes();
    };
    for (const std::int64_t at : {std::int64_t{0}, std::int64_t{777}, kGranules / 2, kGranules - 1}) {
      EXPECT_TRUE(finds(data[4 * at] ^ data[4 * at + 1] ^ data[4 * at + 2] ^ data[4 * at + 3])) << variant.label;
    }
    EXPECT_FALSE(finds(0x80000000)) << variant.label;  // No value is negative.
  }
}

INSTANTIATE_TEST_SUITE_P(Devices, Stream, testing::Bool(),
                         [](const auto& each) { return each.param ? "gpu" : "host"; });

}  // namespace
}  // namespace kernelmark::test
