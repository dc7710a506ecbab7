// What tests/programs/test_fused.py cannot reach: work in place, padding, paged caches, dependent launches, and errors.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "kernelmark/fused.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

Matrix& integers(Trial& trial, const std::vector<int>& values) {
  Matrix& matrix = trial.input_of(DType::kInt32, 1, std::ssize(values));
  for (std::int64_t i = 0; i < matrix.cols(); ++i) matrix.set(0, i, static_cast<float>(values[i]));
  return matrix;
}

/// Of `dim` columns from `first` on.
double inverse_rms(const Matrix& x, std::int64_t row, std::int64_t first, std::int64_t dim) {
  double squares = 0;
  for (std::int64_t col = first; col < first + dim; ++col) squares += x.at(row, col) * x.at(row, col);
  return 1 / std::sqrt(squares / static_cast<double>(dim) + 1e-6);
}

class FusedTest : public PathTest {
 protected:
  static testing::AssertionResult passes(Trial& trial, std::initializer_list<const Matrix*> weights) {
    const LaunchOptions& options = GetParam().options;
    for (const Matrix* each : weights) {
      if (options.constant_weights) trial.declare_constant(*each);
    }
    return options.pdl ? trial.sees_what_the_preceding_kernel_wrote() : trial.gives_the_same_bits_from_a_graph();
  }

  enum Prologue { kPlain, kNorm };

  testing::AssertionResult adds_onto_the_residual(DType dtype, Prologue prologue, std::int64_t m, std::int64_t n,
                                                  std::int64_t k) {
    Trial trial(device(), dtype, fmt::format("{} x {} x {}", m, n, k));
    Matrix& x = trial.input(m, k, {-1, 1}, {.padding = 8});
    Matrix& norm = trial.input(1, k, {0.5F, 1.5F});
    Matrix& w = trial.input(n, k, {-0.1F, 0.1F}, {.padding = 16});
    Matrix& bias = trial.input(1, n, {-1, 1}, {.offset = 1});
    Matrix& y = trial.input(m, n, {-1, 1}, {.padding = 3, .offset = 1});
    const auto scales = x.by_row([&](std::int64_t row) { return inverse_rms(x, row, 0, k); });
    const auto formula = [&](std::int64_t row, std::int64_t col) {
      Expected sum{};
      for (std::int64_t i = 0; i < k; ++i)
        sum.add(x.at(row, i) * (prologue == kNorm ? scales[row] * norm.at(0, i) : 1) * w.at(col, i));
      sum.add(bias.at(0, col) + y.at(row, col));
      return sum;
    };
    const double rounding = dtype == DType::kBf16 ? 0x1p-8 : 0x1p-11;
    trial.expect(y, k, formula, {.term_error = prologue == kNorm ? rounding : 0});
    const void* const gain = prologue == kNorm ? norm.twin() : nullptr;
    const FusedGemmArgs args{dtype,    m,          n,        k,          x.twin(),          x.stride(),
                             gain,     1e-6F,      w.twin(), w.stride(), bias.twin(),       {},
                             y.twin(), y.stride(), y.twin(), y.stride(), GetParam().options};
    trial.set_launch([&](Executor executor) { return fused_gemm(args, executor.stream); });
    return passes(trial, {&norm, &w, &bias});
  }
};

TEST_P(FusedTest, ASmallCaseOfTheGemvInPlace) {
  EXPECT_TRUE(adds_onto_the_residual(DType::kBf16, kNorm, 1, 21, 1672));
  EXPECT_TRUE(adds_onto_the_residual(DType::kFp16, kNorm, 7, 2203, 40));
}

TEST_P(FusedTest, ASmallCaseOfTheSplitKGemmInPlace) {
  EXPECT_TRUE(adds_onto_the_residual(DType::kBf16, kPlain, 5, 37, 72));
  EXPECT_TRUE(adds_onto_the_residual(DType::kFp16, kPlain, 13, 37, 3592));
}

TEST_P(FusedTest, TheGemmsOverSeveralChunksAndTilesOfTokens) {
  EXPECT_TRUE(adds_onto_the_residual(DType::kBf16, kNorm, 2, 19, kMaxFusedNormCols - 8));
  EXPECT_TRUE(adds_onto_the_residual(DType::kFp16, kNorm, 11, 601, 4104));
  EXPECT_TRUE(adds_onto_the_residual(DType::kBf16, kPlain, 1, 19, 30008));
  EXPECT_TRUE(adds_onto_the_residual(DType::kFp16, kPlain, 35, 67, 4104));
  EXPECT_TRUE(adds_onto_the_residual(DType::kBf16, kPlain, 15, 17001, 72));
}

TEST_P(FusedTest, ASmallCaseOfQInPlaceAPagedCacheAndPadding) {
  constexpr std::int64_t kDim = 32;
  constexpr std::int64_t kPage = 2;
  const std::vector<int> slot_list = {3, -1, 0};
  Trial trial(device(), DType::kBf16, "three heads of q, and two of k");
  Matrix& q = trial.input(3, 3 * kDim, {-1, 1}, {.padding = 8});
  Matrix& k = trial.input(3, 2 * kDim, {-1, 1});
  Matrix& norm = trial.input(1, kDim, {0.5F, 1.5F});
  Matrix& cache = trial.input(2 * kPage * 2, kDim, {-1, 1});  // [page, head, slot]
  Matrix& slots = integers(trial, slot_list);
  Matrix& positions = integers(trial, {1, 0, 2});
  Matrix& angles = trial.input_of(DType::kFp32, 2, kDim);
  std::mt19937 random(slot_list.size());
  angles.fill(random, -1, 1);

  const auto turned = [&](const Matrix& x, std::int64_t token, std::int64_t col) {
    const auto position = static_cast<std::int64_t>(positions.at(0, token));
    if (position >= angles.rows()) return Expected{NAN, 0};
    const std::int64_t d = col % kDim;
    const auto normed = [&](std::int64_t own) {
      return x.at(token, col - d + own) * inverse_rms(x, token, col - d, kDim) * norm.at(0, own);
    };
    Expected sum{};
    sum.add(normed(d) * angles.at(position, d % (kDim / 2)));
    sum.add(normed(d ^ kDim / 2) * angles.at(position, kDim / 2 + d % (kDim / 2)) * (d < kDim / 2 ? -1 : 1));
    return sum;
  };
  trial.expect(q, kDim, [&](std::int64_t token, std::int64_t col) { return turned(q, token, col); });
  trial.expect(cache, kDim, [&](std::int64_t row, std::int64_t d) {
    const auto token = std::ranges::find(slot_list, row / (2 * kPage) * kPage + row % kPage);
    if (token == slot_list.end()) return Expected{cache.at(row, d), 0};
    return turned(k, token - slot_list.begin(), row / kPage % 2 * kDim + d);
  });
  const RopeCacheArgs args{
      .tokens = 3,
      .q = {3, kDim, q.twin(), q.stride(), norm.twin(), q.twin(), {0, kDim, q.stride()}},
      .k = {2, kDim, k.twin(), k.stride(), norm.twin(), cache.twin(), {2 * kPage * kDim, kPage * kDim, kDim}},
      .rotary = kDim,
      .positions = static_cast<std::int32_t*>(positions.twin()),
      .cos_sin = static_cast<float*>(angles.twin()),
      .table_rows = angles.rows(),
      .slots = static_cast<std::int32_t*>(slots.twin()),
      .page_size = kPage,
      .options = GetParam().options};
  trial.set_launch([&](Executor executor) { return rope_cache(args, executor.stream); });
  EXPECT_TRUE(passes(trial, {&norm, &angles}));
}

TEST_P(FusedTest, ASmallCaseOfTheQkvProjectionWithPadding) {
  constexpr std::int64_t kDim = 16;
  Trial trial(device(), DType::kFp16, "a quarter turn of equal sums, and a token that is not cached");
  Matrix& x = trial.input(2, 64, {0.5F, 0.5F});
  Matrix& w = trial.input(3 * kDim, 64, {0.25F, 0.25F});
  Matrix& q = trial.output(2, kDim);
  Matrix& caches = trial.input(2, 2 * kDim, {3, 3});  // [slot, k and v]
  Matrix& slots = integers(trial, {-1, 0});
  Matrix& positions = integers(trial, {0, 1});
  Matrix& angles = trial.input_of(DType::kFp32, 2, kDim);
  for (std::int64_t i = 0; i < 2 * kDim; ++i) angles.set(i / kDim, i % kDim, i / kDim == i % kDim / (kDim / 2) ? 1 : 0);

  trial.expect(q, 1, [](std::int64_t token, std::int64_t d) {
    return Expected{token == 1 && d < kDim / 2 ? -8.0 : 8.0, 0};
  });
  trial.expect(caches, 1, [](std::int64_t slot, std::int64_t d) {
    return Expected{slot == 1 ? 3.0 : d < kDim / 2 ? -8 : 8, 0};
  });
  const auto to = [](void* out, std::int64_t stride) {
    return RopeCacheHeads{1, kDim, nullptr, 0, nullptr, out, {0, 0, stride}};
  };
  const QkvRopeCacheArgs args{.heads = {.dtype = DType::kFp16,
                                        .tokens = 2,
                                        .q = to(q.twin(), kDim),
                                        .k = to(caches.twin(), 2 * kDim),
                                        .v = to(static_cast<std::uint16_t*>(caches.twin()) + kDim, 2 * kDim),
                                        .rotary = kDim,
                                        .positions = static_cast<std::int32_t*>(positions.twin()),
                                        .cos_sin = static_cast<float*>(angles.twin()),
                                        .table_rows = 2,
                                        .slots = static_cast<std::int32_t*>(slots.twin()),
                                        .page_size = 2},
                              .hidden = 64,
                              .x = x.twin(),
                              .x_stride = 64,
                              .w = w.twin(),
                              .w_stride = 64,
                              .options = GetParam().options};
  trial.set_launch([&](Executor executor) { return qkv_rope_cache(args, executor.stream); });
  EXPECT_TRUE(passes(trial, {&w, &angles}));
}

TEST_P(FusedTest, ASmallCaseOfTheNormInPlaceWithoutAResidual) {
  constexpr std::int64_t kCols = 328;
  Trial trial(device(), DType::kFp16, "equal magnitudes, so that each q is the largest");
  Matrix& x = trial.input(2, kCols, {3, 3}, {.padding = 8});
  Matrix& weight = trial.input(1, kCols, {-2, -2});
  Matrix& q = trial.output_of(DType::kE4m3, 2, kCols, {.padding = 8});
  Matrix& scale = trial.output_of(DType::kFp32, 1, 2);
  trial.expect(x, 1, [](std::int64_t, std::int64_t) { return Expected{-2, 0}; });
  trial.expect(q, 1, [](std::int64_t, std::int64_t) { return Expected{-448, 0}; });
  trial.expect(scale, 1, [](std::int64_t, std::int64_t) { return Expected{2.0 / 448, 2.0 / 448}; });
  const AddRmsNormQuantizeArgs args{
      DType::kFp16,      Scaling::kRow, 2,        kCols,         x.twin(),
      x.stride(),        nullptr,       0,        weight.twin(), 1e-6F,
      x.twin(),          x.stride(),    q.twin(), q.stride(),    static_cast<float*>(scale.twin()),
      GetParam().options};
  trial.set_launch([&](Executor executor) { return add_rmsnorm_quantize(args, executor.stream); });
  EXPECT_TRUE(passes(trial, {&weight}));
}

INSTANTIATE_TEST_SUITE_P(, FusedTest, testing::ValuesIn(library_paths()), path_name);

class FusedArguments : public testing::Test {
 protected:
  alignas(16) std::array<float, 8> memory_{};
  float* const p_ = memory_.data();
};

TEST_F(FusedArguments, OfTheGemm) {
  const auto status = status_with(
      fused_gemm, {.m = 2, .n = 3, .k = 16, .x = p_, .x_stride = 16, .w = p_, .w_stride = 16, .y = p_, .y_stride = 3});
  EXPECT_EQ(status([](auto& a) { a.m = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.m = kMaxFusedGemmTokens + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.k = 12; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.w_stride = 20; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kFp32; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.norm_weight = p_ + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.residual = p_; }), cudaErrorInvalidValue);
  const auto too_wide_for_a_norm = [&](auto& a) {
    a.norm_weight = p_;
    a.k = a.x_stride = a.w_stride = kMaxFusedNormCols + 8;
  };
  EXPECT_EQ(status(too_wide_for_a_norm), cudaErrorInvalidValue);
}

TEST_F(FusedArguments, OfRopeCache) {
  const auto* const indices = reinterpret_cast<const std::int32_t*>(p_);
  const auto status = status_with(rope_cache, {.tokens = 1,
                                               .k = {2, 32, p_, 64, nullptr, p_, {64, 32, 64}},
                                               .rotary = 16,
                                               .positions = indices,
                                               .cos_sin = p_,
                                               .table_rows = 1,
                                               .slots = indices,
                                               .page_size = 1});
  EXPECT_EQ(status([](auto& a) { a.k.heads = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.rotary = 8; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.rotary = 48; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.k.out_strides.head = 16; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.k.in_stride = 56; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.slots = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.page_size = 0; }), cudaErrorInvalidValue);
}

TEST_F(FusedArguments, OfTheNorm) {
  const auto status =
      status_with(add_rmsnorm_quantize,
                  {.rows = 1, .cols = 16, .x = p_, .x_stride = 16, .weight = p_, .q = p_, .q_stride = 16, .scale = p_});
  EXPECT_EQ(status([](auto& a) { a.rows = 0; }), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.cols = 12; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.scaling = Scaling::kTensor; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.scale = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([&](auto& a) { a.y = p_; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
