#include "kernelmark/attention.h"

#include <array>
#include <cmath>
#include <vector>

#include "kernels/attention/decode_config.h"
#include "tests/support/attention_fixture.h"
#include "tests/support/cards.h"

namespace kernelmark::test {
namespace {

TEST_P(AttentionTest, EveryGroupSize) {
  for (const std::int64_t group : {1, 4, 7, 8, 16, 19}) expect_right({.lengths = {9, 9}, .group = group});
}

TEST_P(AttentionTest, LengthsOfNothingOneAndOnePastAPage) {
  for (const std::int64_t page : {0, 1, 16})
    expect_right({.lengths = {0, 1, 16, 0, 17, 33, 0}, .page = page, .group = 2});
}

TEST_P(AttentionTest, RowsThatAreNotPacked) {
  for (const Placement placement : {Placement{.padding = 3}, Placement{.padding = 8}, Placement{.offset = 1}})
    expect_right({.lengths = {13, 13, 13}, .dim = 128, .placement = placement});
  for (const std::int64_t page : {0, 8}) expect_right({.lengths = {13, 20}, .page = page, .heads_inside_slots = true});
}

TEST_P(AttentionTest, RaggedChunksOfSequencesAndOfQueries) {
  for (const std::int64_t elements : {1, 500, 6000}) {
    expect_right({.lengths = {21, 21, 21}, .group = 3, .chunk_elements = elements});
    expect_right({.lengths = {21, 5, 12}, .page = 4, .group = 3, .chunk_elements = elements});
  }
}

TEST_P(AttentionTest, ScoresFarFromZero) {
  expect_right({.lengths = {20}, .queries = {4, 4.5}, .keys = {-4.5, -4}});
  expect_right({.lengths = {20}, .queries = {4, 4.5}, .keys = {4, 4.5}});
  // Every score is about -66,000, below any finite stand-in for a mask that fp16 holds, and exact in fp32.
  expect_right({.lengths = {20, 7}, .page = 4, .queries = {128, 128}, .keys = {-64.5, -64}});
}

INSTANTIATE_TEST_SUITE_P(, AttentionTest, testing::ValuesIn(every_path(false)), path_name);

class AttentionKernels : public AttentionTest {};

TEST_P(AttentionKernels, LengthsRoundATile) {
  for (const auto& [dim, dtype] : {std::pair(64, DType::kFp16), {128, DType::kBf16}, {128, DType::kFp16}}) {
    for (const bool prefill : {false, true}) {
      expect_right({.lengths = {64, 0, 129, 65, 128, 1, 257}, .page = 16, .dim = dim}, dtype, prefill);
      expect_right({.lengths = {127, 200}, .dim = dim}, dtype, prefill);
    }
  }
}

TEST_P(AttentionKernels, PagesOfAnySize) {
  for (const std::int64_t page : {5, 24, 256}) {
    for (const bool prefill : {false, true})
      expect_right({.lengths = {290, 131}, .page = page, .dim = 128}, DType::kFp16, prefill);
  }
}

TEST_P(AttentionKernels, MoreStepsThanThePipelineHasStages) {
  expect_right({.lengths = {650}}, DType::kBf16, /*prefill=*/true);
  expect_right({.lengths = {385, 385}, .dim = 128}, DType::kFp16, /*prefill=*/true);
}

/// From one step of 128 keys to the next, some rows' scores fall, some rise a little, and some rise past the range of
/// fp16 or, with the steeper tilt, of fp32.
TEST_P(AttentionKernels, ScoresThatOutgrowAStaleMaximum) {
  for (const float tilt : {0.04F, 0.5F}) {
    expect_right({.lengths = {530}, .tilt = tilt}, DType::kFp16, /*prefill=*/true);
    expect_right({.lengths = {400, 150}, .dim = 128, .tilt = tilt}, DType::kBf16, /*prefill=*/true);
  }
}

TEST_P(AttentionKernels, MoreTilesThanTheCardHasBlocksAndMoreSequencesThanAWarpHasLanes) {
  std::vector<std::int32_t> lengths(150);
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = static_cast<std::int32_t>(i % 47 == 0 ? 130 + i : i % 11);
  for (const bool prefill : {false, true}) expect_right({.lengths = lengths, .page = 8}, DType::kBf16, prefill);
}

TEST_P(AttentionKernels, FewSequencesThatOutnumberTheSmsAreEachServedOnceWhateverTheirOrder) {
  std::vector<std::int32_t> lengths = {3, 20, 3, 0, 17, 20, 1, 0, 9, 3, 18, 2, 3, 20, 5, 7, 0, 19, 4, 4, 6, 8, 1};
  expect_right({.lengths = lengths, .page = 4, .group = 33}, DType::kBf16, /*prefill=*/false);
  lengths[13] = 1025;
  expect_right({.lengths = lengths, .page = 16, .group = 33}, DType::kFp16, /*prefill=*/false);
}

TEST_P(AttentionKernels, ALongDecodeIsSplit) {
  expect_right({.lengths = {1030, 999}, .group = 19}, DType::kBf16, /*prefill=*/false);
  expect_right({.lengths = {20'001}, .group = 4}, DType::kBf16, /*prefill=*/false);
  expect_right({.lengths = {3000, 0, 1, 1777}, .page = 16, .group = 7, .dim = 128}, DType::kFp16, /*prefill=*/false);
}

INSTANTIATE_TEST_SUITE_P(, AttentionKernels, testing::ValuesIn(weightless_paths()), path_name);

class AttentionOffsets : public PathTest {};

/// The second sequence's keys and values, and the last rows of q and y, start past 2^32 elements.
TEST_P(AttentionOffsets, Past32Bits) {
  constexpr std::int64_t kSpan = std::int64_t{9} << 29;
  if (device().info().usable_bytes < 3 * kSpan) GTEST_SKIP() << "too little memory";
  const bench::Buffer memory = device().allocate(2 * kSpan + (1 << 20));
  for (const bool prefill : {false, true}) {
    Trial trial(device(), DType::kBf16, "far apart");
    const Stage stage(trial, {.lengths = std::vector<std::int32_t>(9, 5)}, DType::kBf16, prefill);
    const AttentionArgs near = stage.args(Side::kTwin);
    trial.expect(stage.y(), near.context,
                 [&](auto row, auto col) { return stage.head_of_y(row, col / near.dim).y[col % near.dim]; },
                 {.term_error = bench::unit_roundoff(DType::kBf16)});

    AttentionArgs far = near;
    far.options = GetParam().options;
    far.cache.page_stride = kSpan / near.batch;
    far.q_stride = far.y_stride = prefill ? far.cache.page_stride / 16 * 3 : far.cache.page_stride;
    std::byte* const k = memory.get();
    std::byte* const v = k + (16 << 10);
    std::byte* const q = k + (32 << 10);
    far.cache.k = k;
    far.cache.v = v;
    far.q = q;
    far.y = q + 256;
    trial.set_launch([&](Executor executor) {
      const auto copy = [&](void* to, std::int64_t to_stride, const void* from, std::int64_t from_stride,
                            std::int64_t rows) {
        KERNELMARK_CUDA(cudaMemcpy2DAsync(to, 2 * to_stride, from, 2 * from_stride,
                                          2 * std::min(to_stride, from_stride), rows, cudaMemcpyDefault,
                                          executor.stream));
      };
      copy(k, far.cache.page_stride, near.cache.k, near.cache.page_stride, near.batch);
      copy(v, far.cache.page_stride, near.cache.v, near.cache.page_stride, near.batch);
      copy(q, far.q_stride, near.q, near.q_stride, near.q_rows);
      const cudaError_t status = attention(far, executor.stream);
      copy(near.y, near.y_stride, far.y, far.y_stride, near.q_rows);
      return status;
    });
    EXPECT_TRUE(trial.is_right()) << prefill;
  }
}

INSTANTIATE_TEST_SUITE_P(, AttentionOffsets,
                         testing::Values(Path{"kernelmark"}, Path{"portable", Path::kLibrary, {.portable = true}}),
                         path_name);

TEST(SplitDecode, FitsTheWorkspaceAndTheCardAndGivesALongSequenceHalfOfIt) {
  constexpr detail::DeviceTraits kSmall{.sm_count = 82, .shared_bytes_per_block = 99 << 10};
  for (const detail::DeviceTraits& device : {detail::kHopper, kSmall}) {
    for (std::int64_t batch = 1; batch < 300; ++batch) {
      for (const std::int64_t context : {0, 300, 100'000}) {
        const AttentionArgs args{.batch = batch, .context = context, .q_heads = 8, .kv_heads = 1, .dim = 128};
        const detail::SplitDecode config = detail::choose_split_decode(args, device);
        EXPECT_TRUE(config.in_cluster || config.splits <= detail::most_decode_splits(args));
        EXPECT_LE(config.warps * detail::SplitDecode::kStages * (8 << 10), device.shared_bytes_per_block);
        EXPECT_TRUE(!config.in_cluster || (device.hopper && config.splits <= detail::kMaxCluster));
        EXPECT_TRUE(context < 100'000 || 20 * batch * config.splits >= 9L * device.sm_count) << batch;
      }
    }
  }
}

TEST(SplitDecode, ClustersThatLeaveSplitsOutTakeHalfTheCard) {
  for (const std::int64_t batch : {1, 2, 3, 4, 5}) {
    const auto config = detail::choose_split_decode(
        {.batch = batch, .context = 32768, .q_heads = 32, .kv_heads = 8, .dim = 128}, detail::kHopper);
    EXPECT_EQ(config.in_cluster, batch != 3 && batch != 5);
    EXPECT_EQ(batch * 8 * config.splits, config.in_cluster ? 64 : 120);
  }
}

TEST(SplitDecode, AShortContextFillsItsClusterWithSmallerBlocks) {
  const auto config_at = [](std::int64_t batch, std::int64_t context) {
    const auto config = detail::choose_split_decode(
        {.batch = batch, .context = context, .q_heads = 32, .kv_heads = 8, .dim = 128}, detail::kHopper);
    return std::pair(config.warps, config.splits);
  };
  EXPECT_EQ(config_at(1, 256), std::pair(2, 8));
  EXPECT_EQ(config_at(2, 256), std::pair(4, 4));
  EXPECT_EQ(config_at(1, 1024), std::pair(8, 8));
}

// These return before they touch CUDA, so they need no GPU.
TEST(AttentionArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  alignas(16) std::array<std::int32_t, 8> memory{};
  AttentionArgs good{.batch = 1,
                     .context = 4096,
                     .q_heads = 4,
                     .kv_heads = 2,
                     .dim = 64,
                     .q_rows = 1,
                     .q = memory.data(),
                     .q_stride = 256,
                     .cache = {.k = memory.data(), .v = memory.data(), .slot_stride = 64, .page_size = 4096},
                     .y = memory.data(),
                     .y_stride = 256};
  good.options = {.workspace = memory.data(), .workspace_bytes = attention_workspace_bytes(good)};
  const auto status = status_with(attention, good);
  EXPECT_EQ(attention({}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.batch = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.prefill = true, a.q_rows = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.context = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dim = 40; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.kv_heads = 3; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.kv_heads = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.scale = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.scale = NAN; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.q_rows = 2; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y_stride = 255; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.cache.v = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.cache.page_size = 16; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.cache.page_table = memory.data(); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.prefill = true, a.lengths = memory.data(); }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.queries = 2; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.window = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.softcap = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.softcap = INFINITY; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.cache.is_fp8 = true; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.cache.v_strides = {.slot = 63}; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.options.workspace = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { --a.options.workspace_bytes; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.options.workspace = memory.data() + 1; }), cudaErrorInvalidValue);
}

TEST(AttentionArguments, HeadSizesAreMultiplesOf16UpTo256OrALatentOne) {
  const auto serves = [](std::int64_t dim, std::int64_t v_dim, bool prefill = false) {
    return attention_serves({.prefill = prefill, .batch = 1, .q_heads = 1, .kv_heads = 1, .dim = dim, .v_dim = v_dim});
  };
  EXPECT_TRUE(serves(16, 256, true) && serves(256, 16) && serves(576, 512) && serves(288, 256));
  EXPECT_FALSE(serves(0, 16) || serves(64, 24) || serves(64, 272) || serves(64, -16) || serves(272, 0, true));
  EXPECT_FALSE(serves(576, 512, true) || serves(592, 512) || serves(576, 528) || serves(272, 288));
}

}  // namespace
}  // namespace kernelmark::test
