#include <array>
#include <cmath>

#include "baselines/attention/lse.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

class AttentionMerge : public PathTest {
 protected:
  /// Row 0 has an empty first part, and row 1 two empty ones. Their y is NaN.
  testing::AssertionResult is_right(DType dtype, std::int64_t dim, Placement placement, bool in_place) {
    constexpr std::int64_t kRows = 13;
    constexpr std::int64_t kHeads = 3;
    Trial trial(device(), dtype, "");
    const std::array ys = {&trial.input(kRows, kHeads * dim, {-3, 3}, placement),
                           &trial.input(kRows, kHeads * dim, {-3, 3}, placement)};
    const std::array lses = {&trial.input_of(DType::kFp32, kRows, kHeads),
                             &trial.input_of(DType::kFp32, kRows, kHeads)};
    std::mt19937 random(dim);
    for (int part = 0; part < 2; ++part) {
      lses.at(part)->fill(random, 197, 203);
      for (std::int64_t i = part * kHeads * dim; i < 2 * kHeads * dim; ++i) {
        ys.at(part)->set(i / dim / kHeads, i % (kHeads * dim), NAN);
        lses.at(part)->set(i / dim / kHeads, i / dim % kHeads, -kInfinity);
      }
    }
    Matrix& y = in_place ? *ys[0] : trial.output(kRows, kHeads * dim, placement);
    Matrix& lse = in_place ? *lses[1] : trial.output_of(DType::kFp32, kRows, kHeads);

    const auto weight = [&](int part, std::int64_t row, std::int64_t head) {
      return std::exp(lses.at(part)->at(row, head));
    };
    const auto sum = [&](std::int64_t row, std::int64_t head) { return weight(0, row, head) + weight(1, row, head); };
    trial.expect(lse, 2, [&](std::int64_t row, std::int64_t head) {
      return Expected{std::log(sum(row, head)), row == 1 ? 0.0 : 203};
    });
    trial.expect(y, 2,
                 [&](std::int64_t row, std::int64_t col) {
                   Expected merged{};
                   for (int part = 0; part < 2; ++part) {
                     if (const double own = weight(part, row, col / dim); own > 0)
                       merged.add(own / sum(row, col / dim) * ys.at(part)->at(row, col));
                   }
                   return merged;
                 },
                 {.term_error = 0x1p-20});

    const auto part = [&](int i) {
      return AttentionPart{ys.at(i)->twin(), ys.at(i)->stride(), static_cast<const float*>(lses.at(i)->twin())};
    };
    const MergeAttentionArgs args{dtype,
                                  kRows,
                                  kHeads,
                                  dim,
                                  {part(0), part(1)},
                                  y.twin(),
                                  y.stride(),
                                  static_cast<float*>(lse.twin()),
                                  GetParam().options};
    if (GetParam().kind == Path::kHost) {
      trial.set_launch([&](Executor /*host*/) { return baselines::merge_attention_on_host(args), cudaSuccess; });
      return trial.is_right();
    }
    trial.set_launch([&](Executor executor) { return merge_attention(args, executor.stream); });
    return args.options.pdl ? trial.sees_what_the_preceding_kernel_wrote() : trial.gives_the_same_bits_from_a_graph();
  }
};

TEST_P(AttentionMerge, WeighsThePartsByTheirLsesAndPassesOverEmptyOnes) {
  for (const bool in_place : {false, true}) {
    EXPECT_TRUE(is_right(DType::kBf16, 512, {.padding = 8}, in_place));
    EXPECT_TRUE(is_right(DType::kFp16, 16, {}, in_place));
    EXPECT_TRUE(is_right(DType::kFp16, 20, {.padding = 4}, in_place));
    EXPECT_TRUE(is_right(DType::kBf16, 64, {.offset = 1}, in_place));
  }
}

INSTANTIATE_TEST_SUITE_P(, AttentionMerge, testing::ValuesIn(weightless_paths()), path_name);
INSTANTIATE_TEST_SUITE_P(Baseline, AttentionMerge, testing::Values(Path{"host", Path::kHost}), path_name);

TEST(AttentionMergeArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  std::array<float, 4> memory{};
  const AttentionPart part{memory.data(), 128, memory.data()};
  const auto status =
      status_with(merge_attention, MergeAttentionArgs{DType::kBf16, 1, 2, 64, {part, part}, memory.data(), 128});
  EXPECT_EQ(status([](auto& a) { a.rows = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.dim = -1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.parts[1].y_stride = 127; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.parts[0].lse = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.y = nullptr; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
