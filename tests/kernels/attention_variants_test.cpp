// Windows, sinks, softcaps, FP8 caches, other head sizes, several new tokens, and MLA.
#include "tests/support/attention_fixture.h"

namespace kernelmark::test {
namespace {

Scene latent(Scene scene, std::int64_t rank = 512, std::int64_t rope = 64) {
  scene.dim = rank + rope;
  scene.v_dim = rank;
  scene.is_latent = true;
  scene.queries = {-1, 1};
  return scene;
}

class AttentionVariants : public AttentionTest {};

TEST_P(AttentionVariants, WindowsHideExpiredKeysEvenIfTheyAreNan) {
  for (const std::int64_t window : {1, 8, 31, 100}) {
    expect_right({.lengths = {100, 100}, .window = window});
    expect_right({.lengths = {100, 0, 7, 32}, .page = 32, .group = 2, .window = window});
  }
  expect_right({.lengths = {256}, .dim = 16, .chunk_elements = 9000, .window = 8});
}

TEST_P(AttentionVariants, NewTokensOverALongerCache) {
  for (const std::int64_t window : {0, 5}) {
    for (const std::int64_t elements : {1, 1 << 20}) {
      expect_right({.lengths = {21, 21}, .group = 3, .chunk_elements = elements, .new_tokens = 4, .window = window});
      expect_right(
          {.lengths = {21, 2, 0, 9}, .page = 4, .chunk_elements = elements, .new_tokens = 4, .window = window});
    }
  }
}

TEST_P(AttentionVariants, SinksSoftcapAndFp8AloneAndTogether) {
  for (const std::vector<std::int32_t>& lengths : {std::vector{16, 16}, std::vector{23, 0, 8}}) {
    expect_right({.lengths = lengths, .group = 2, .has_sinks = true});
    expect_right({.lengths = lengths, .softcap = 3});
    expect_right({.lengths = lengths, .is_fp8 = true});
    expect_right({.lengths = lengths,
                  .page = 4,
                  .group = 3,
                  .v_dim = 32,
                  .new_tokens = 3,
                  .window = 7,
                  .softcap = 3,
                  .has_sinks = true,
                  .is_fp8 = true});
  }
}

TEST_P(AttentionVariants, HeadSizes) {
  for (const std::int64_t dim : {16, 80, 256}) expect_right({.lengths = {9, 9}, .dim = dim});
  expect_right({.lengths = {19, 19}, .dim = 192, .v_dim = 128});
  expect_right({.lengths = {19, 4}, .page = 8, .dim = 192, .heads_inside_slots = true, .v_dim = 128});
}

TEST_P(AttentionVariants, LatentAttention) {
  expect_decode(latent({.lengths = {13, 13}, .group = 16}));
  expect_decode(latent({.lengths = {13, 5, 1, 0, 0}, .page = 4, .group = 8}));
  expect_decode(latent({.lengths = {70, 3}, .page = 64, .group = 8, .new_tokens = 4, .is_fp8 = true}));
}

INSTANTIATE_TEST_SUITE_P(, AttentionVariants, testing::ValuesIn(every_path(false)), path_name);

class AttentionVariantKernels : public AttentionTest {};

TEST_P(AttentionVariantKernels, ASmallCaseOfEachKernel) {
  expect_right({.lengths = {200}, .page = 8, .dim = 144, .new_tokens = 20, .window = 150}, DType::kBf16,
               /*prefill=*/true);
  expect_decode({.lengths = {600}, .group = 2, .dim = 144, .is_fp8 = true});
  expect_decode(latent({.lengths = {200}, .group = 72}, 256, 16));
  for (const std::int64_t heads : {2, 17})
    expect_decode(latent({.lengths = {3, 1030, 70}, .page = 16, .group = heads}, 256, 16));
}

TEST_P(AttentionVariantKernels, WindowsThatEndAtEveryPlaceOfAStep) {
  for (const std::int64_t window : {64, 129, 143, 144, 271, 400})
    expect_right({.lengths = {530, 140}, .page = 16, .dim = 32, .window = window}, DType::kFp16, /*prefill=*/true);
  expect_right({.lengths = {330}, .dim = 144, .window = 90}, DType::kBf16, /*prefill=*/true);
  expect_decode({.lengths = {2100, 1500, 30}, .page = 16, .group = 2, .window = 1030, .has_sinks = true});
}

TEST_P(AttentionVariantKernels, ChunksOfAPrefillThatStartInsideAStep) {
  for (const std::int64_t window : {0, 150}) {
    for (const std::int64_t page : {0, 8})
      expect_right({.lengths = {517, 0, 60, 300}, .page = page, .new_tokens = 140, .window = window}, DType::kBf16,
                   true);
  }
}

TEST_P(AttentionVariantKernels, EveryCompiledHeadSizeOverSeveralTiles) {
  for (const auto& [dim, v_dim] : {std::pair(48, 48), {112, 80}, {192, 128}, {256, 256}}) {
    Scene scene{.lengths = {270, 131}, .page = 16, .dim = dim, .v_dim = v_dim, .softcap = 5, .has_sinks = true};
    expect_right(scene, DType::kBf16, /*prefill=*/true);
    scene.group = 5;
    scene.new_tokens = 4;
    expect_decode(scene);
    scene.is_fp8 = true;
    expect_right(scene, DType::kFp16, /*prefill=*/false);
    expect_right(scene, DType::kBf16, /*prefill=*/true);
  }
}

TEST_P(AttentionVariantKernels, WideHeadsInMoreTilesThanTheCardHasBlocks) {
  std::vector<std::int32_t> lengths(140, 3);
  lengths[5] = lengths[77] = 135;
  for (const std::int64_t v_dim : {128, 192})
    expect_right({.lengths = lengths, .page = 8, .dim = 192, .v_dim = v_dim}, DType::kFp16, /*prefill=*/true);
}

TEST_P(AttentionVariantKernels, AnFp8CacheUnderQueriesBeyondFp16AndInRowsThatAreNotPacked) {
  for (const bool prefill : {false, true}) {
    for (const Range queries : {Range{-0x1p-40F, 0x1p-40F}, Range{0, 0}, Range{0x1p17F, 0x1p17F}})
      expect_right({.lengths = {40}, .queries = queries, .keys = {0, 0x1p-9F}, .is_fp8 = true}, DType::kBf16, prefill);
    expect_right({.lengths = {40, 9}, .dim = 144, .placement = {.padding = 3}, .is_fp8 = true}, DType::kBf16, prefill);
  }
}

TEST_P(AttentionVariantKernels, LatentAttentionOverEveryCountOfRows) {
  for (const std::int64_t heads : {8, 20, 128}) {
    expect_decode(latent({.lengths = {200, 200}, .group = heads}));
    expect_decode(latent({.lengths = {130, 0, 2, 64}, .page = 16, .group = heads, .new_tokens = 3, .has_sinks = true}));
  }
  expect_right(latent({.lengths = {150, 33}, .page = 64, .group = 40}, 256, 32), DType::kFp16, /*prefill=*/false);
  expect_decode(latent({.lengths = {70, 9}, .group = 20, .placement = {.offset = 1}}));
}

TEST_P(AttentionVariantKernels, LatentAttentionWhoseScoresOutgrowAStaleMaximum) {
  expect_decode(latent({.lengths = std::vector<std::int32_t>(70, 200), .group = 17, .tilt = 0.1F}, 256, 16));
}

TEST_P(AttentionVariantKernels, ALongSequenceAmongShortOnesIsSharedOut) {
  std::vector<std::int32_t> lengths = {3, 0, 700, 1, 0, 0, 129, 8300, 64, 2, 1100};
  expect_decode({.lengths = lengths, .page = 16, .group = 4, .has_sinks = true});
  expect_decode({.lengths = lengths, .page = 5, .group = 9, .dim = 160, .new_tokens = 2, .is_fp8 = true});
  for (const std::int64_t heads : {8, 72})
    expect_decode(latent({.lengths = lengths, .page = 64, .group = heads}, 256, 16));
  lengths.insert(lengths.begin(), 70, 2);
  expect_decode({.lengths = lengths, .page = 16, .dim = 16, .window = 8200});
}

INSTANTIATE_TEST_SUITE_P(, AttentionVariantKernels, testing::ValuesIn(weightless_paths()), path_name);

}  // namespace
}  // namespace kernelmark::test
