// Inputs on which public attention kernels have gone wrong, small enough that their results are known exactly.
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "baselines/attention/unfused.h"
#include "bench/harness/measure/comparison.h"
#include "kernels/attention/params.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

/// One sequence and one head. Each key's first element is its score, and all elements of a value are equal.
struct Known {
  std::vector<float> values;
  std::vector<double> results;  ///< One for each query.
  std::vector<float> scores{};  ///< By default 0.
  bool prefill = false;
  std::int64_t window = 0;
  float softcap = 0;
  std::optional<float> sink{};
  std::optional<std::pair<float, float>> fp8_scales{};
  int splits = 0;
};

std::vector<float> positions(std::size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

class AttentionEdges : public PathTest {
 protected:
  static constexpr std::int64_t kDim = 16;
  static constexpr DType kDType = DType::kFp16;

  static const float* scalar(Trial& trial, float value) {
    Matrix& matrix = trial.input_of(DType::kFp32, 1, 1);
    matrix.set(0, 0, value);
    return static_cast<const float*>(matrix.twin());
  }

  /// `splits` replaces the library's own choice.
  static testing::AssertionResult run(Trial& trial, AttentionArgs args, int splits = 0) {
    baselines::UnfusedAttention unfused(args.dtype);
    const bool library = GetParam().kind == Path::kLibrary;
    const auto bytes = static_cast<std::int64_t>(attention_workspace_bytes(args) + (splits << 10));
    args.options = trial.with_workspace(GetParam().options, library ? bytes : unfused.workspace_bytes(args));
    trial.set_launch([&](Executor executor) {
      if (!library) return unfused(args, executor);
      if (splits == 0) return attention(args, executor.stream);
      return detail::launch_decode(args, {.warps = 4, .splits = splits}, {.sm_count = 1}, executor.stream);
    });
    return trial.is_right();
  }

  testing::AssertionResult gives(const Known& known) {
    constexpr float kScale = 0.25F;
    const std::int64_t keys = std::ssize(known.values);
    const std::int64_t queries = std::ssize(known.results);
    Trial trial(device(), kDType, "");
    Matrix& q = trial.input(queries, kDim, {1 / kScale, 1 / kScale});
    Matrix& k = trial.input_of(known.fp8_scales ? DType::kE4m3 : kDType, keys, kDim);
    Matrix& v = trial.input_of(k.dtype(), keys, kDim);
    Matrix& y = trial.output(queries, kDim);
    for (std::int64_t i = 0; i < keys * kDim; ++i) {
      k.set(i / kDim, i % kDim, i % kDim == 0 && !known.scores.empty() ? known.scores[i / kDim] : 0);
      v.set(i / kDim, i % kDim, known.values[i / kDim]);
    }
    trial.expect(y, keys,
                 [&](std::int64_t row, std::int64_t /*col*/) {
                   return Expected{known.results[row], known.results[row]};
                 },
                 {.term_error = bench::unit_roundoff(kDType)});

    AttentionArgs args{.dtype = kDType,
                       .prefill = known.prefill,
                       .batch = 1,
                       .context = keys,
                       .q_heads = 1,
                       .kv_heads = 1,
                       .dim = kDim,
                       .scale = kScale,
                       .q_rows = queries,
                       .q = q.twin(),
                       .q_stride = kDim,
                       .cache = {.k = k.twin(), .v = v.twin(), .slot_stride = kDim, .page_size = keys},
                       .y = y.twin(),
                       .y_stride = kDim,
                       .queries = known.prefill && queries == keys ? 0 : queries,
                       .window = known.window,
                       .softcap = known.softcap};
    if (known.sink) args.sinks = scalar(trial, *known.sink);
    if (known.fp8_scales) {
      args.cache.is_fp8 = true;
      args.cache.k_scale = scalar(trial, known.fp8_scales->first);
      args.cache.v_scale = scalar(trial, known.fp8_scales->second);
    }
    return run(trial, args, known.splits);
  }
};

TEST_P(AttentionEdges, AWindowHoldsTheQuerysOwnKey) {
  EXPECT_TRUE(gives({.values = positions(10), .results = {7.5}, .window = 4}));
  EXPECT_TRUE(gives({.values = positions(10),
                     .results = {0, 0.5, 1, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5},
                     .prefill = true,
                     .window = 4}));
}

TEST_P(AttentionEdges, ASinkCountsOnceAndTakesNoScale) {
  const std::vector<float> ones(4096, 1);
  for (const int splits : {0, 1, 2, 16}) {
    EXPECT_TRUE(gives({.values = ones, .results = {0.75}, .window = 3, .sink = 0, .splits = splits}));
    EXPECT_TRUE(gives({.values = ones, .results = {0.5}, .window = 3, .sink = std::log(3.0F), .splits = splits}));
    EXPECT_TRUE(gives({.values = ones, .results = {0.5}, .sink = std::log(4096.0F), .splits = splits}));
  }
}

TEST_P(AttentionEdges, ASoftcapBearsLargeScoresAndComesBeforeTheMask) {
  EXPECT_TRUE(gives({.values = {1, 3, 100}, .results = {2}, .scores = {6000, 6000, -6000}, .softcap = 50}));
  EXPECT_TRUE(gives({.values = {0, 1}, .results = {0, 0.5}, .prefill = true, .softcap = 1}));
}

TEST_P(AttentionEdges, AnFp8CacheTakesBothScalesAndALongSum) {
  EXPECT_TRUE(
      gives({.values = {0, 1}, .results = {6}, .scores = {0, 1}, .fp8_scales = std::pair(std::log(3.0F), 8.0F)}));
  EXPECT_TRUE(gives(
      {.values = std::vector<float>(131072, 1), .results = {1}, .fp8_scales = std::pair(1.0F, 1.0F), .splits = 1}));
}

TEST_P(AttentionEdges, TheMaskIsAlignedAtTheEnd) {
  for (const bool prefill : {false, true}) {
    EXPECT_TRUE(gives({.values = positions(5), .results = {1.5, 2}, .prefill = prefill}));
    EXPECT_TRUE(gives({.values = {7}, .results = {0, 0, 7}, .prefill = prefill}));
  }
}

TEST_P(AttentionEdges, MoreSequencesThanAGridHasLayersShareOneLatentPage) {
  constexpr std::int64_t kBatch = 65536;
  Trial trial(device(), kDType, "");
  Matrix& q = trial.input(kBatch, 2 * kDim, {-1, 1});
  Matrix& cache = trial.input(1, 2 * kDim, {-1, 1});
  Matrix& table = trial.input_of(DType::kInt32, kBatch, 1);
  Matrix& y = trial.output(kBatch, kDim);
  for (std::int64_t sequence = 0; sequence < kBatch; ++sequence) table.set(sequence, 0, 0);
  trial.expect(y, 1, [&](std::int64_t /*row*/, std::int64_t col) { return Expected{cache.at(0, col), 0}; });
  const KvCache pages{.k = cache.twin(),
                      .v = cache.twin(),
                      .slot_stride = 2 * kDim,
                      .page_size = 1,
                      .page_table = static_cast<const std::int32_t*>(table.twin()),
                      .page_table_stride = 1};
  EXPECT_TRUE(run(trial, {.dtype = kDType,
                          .batch = kBatch,
                          .context = 1,
                          .q_heads = 1,
                          .kv_heads = 1,
                          .dim = 2 * kDim,
                          .q_rows = kBatch,
                          .q = q.twin(),
                          .q_stride = 2 * kDim,
                          .cache = pages,
                          .y = y.twin(),
                          .y_stride = kDim,
                          .v_dim = kDim}));
}

TEST_P(AttentionEdges, PaddingOfLength0InAGraphForALongContextGetsZeros) {
  constexpr std::int64_t kContext = 131072;
  constexpr std::int64_t kRank = 512;
  constexpr std::int64_t kRow = kRank + 64;
  constexpr std::array kLengths = {5, 1, 0, 0};
  if (GetParam().kind != Path::kLibrary) GTEST_SKIP() << "the baseline pads every sequence to the context";
  for (const std::int64_t heads : {16, 128}) {
    Trial trial(device(), kDType, "");
    Matrix& q = trial.input(4, heads * kRow, {0, 0});
    Matrix& cache = trial.input_of(kDType, 64, kRow);
    Matrix& table = trial.input_of(DType::kInt32, 4, kContext / 64);
    Matrix& lengths = trial.input_of(DType::kInt32, 1, 4);
    Matrix& y = trial.output(4, heads * kRank);
    for (std::int64_t i = 0; i < 5 * kRow; ++i) cache.set(i / kRow, i % kRow, positions(6)[i / kRow + 1]);
    for (std::int64_t i = 0; i < 4; ++i) lengths.set(0, i, static_cast<float>(kLengths.at(i)));
    for (std::int64_t i = 0; i < 2; ++i) table.set(i, 0, 0);
    trial.expect(y, 5, [&](std::int64_t row, std::int64_t /*col*/) {
      return Expected{std::array{3.0, 1.0, 0.0, 0.0}.at(row), 0};
    });
    const auto* const pages = static_cast<const std::int32_t*>(table.twin());
    EXPECT_TRUE(run(trial, {.dtype = kDType,
                            .batch = 4,
                            .context = kContext,
                            .q_heads = heads,
                            .kv_heads = 1,
                            .dim = kRow,
                            .q_rows = 4,
                            .q = q.twin(),
                            .q_stride = q.stride(),
                            .cache = {cache.twin(), cache.twin(), 64 * kRow, 0, kRow, 64, pages, table.stride()},
                            .lengths = static_cast<const std::int32_t*>(lengths.twin()),
                            .y = y.twin(),
                            .y_stride = y.stride(),
                            .v_dim = kRank}));
  }
}

INSTANTIATE_TEST_SUITE_P(, AttentionEdges, testing::ValuesIn(every_path(false)), path_name);

}  // namespace
}  // namespace kernelmark::test
