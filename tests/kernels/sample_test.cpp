// Every implementation against the float64 reference, and on the inputs that public samplers have got wrong.
#include <algorithm>
#include <map>
#include <vector>

#include "baselines/logits/logits.h"
#include "baselines/logits/sample_reference.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

using baselines::Filters;
using TokenCounts = std::map<std::int32_t, int>;

constexpr float kJustBelow1 = 1 - 0x1p-24F;

/// The middles of `count` equal parts of [0, 1).
std::vector<float> even_draws(int count) {
  std::vector<float> uniform(count);
  for (int i = 0; i < count; ++i) uniform[i] = (static_cast<float>(i) + 0.5F) / static_cast<float>(count);
  return uniform;
}

std::vector<float> logs_of(std::vector<float> probabilities) {
  for (float& each : probabilities) each = std::log(each);
  return probabilities;
}

class Sample : public PathTest {
 protected:
  /// From a row of `logits` for each random number.
  TokenCounts draw(const std::vector<float>& logits, const Filters& filters, const std::vector<float>& uniform,
                   DType dtype = DType::kFp32, Placement placement = {}) {
    const std::int64_t rows = std::ssize(uniform);
    Trial trial(device(), dtype, "sample");
    Matrix& x = trial.output(rows, std::ssize(logits), placement);
    for (std::int64_t i = 0; i < rows * x.cols(); ++i) x.set(i / x.cols(), i % x.cols(), logits[i % x.cols()]);
    x.upload();
    const auto vector_of = [&](DType type, const auto& value) {
      Matrix& matrix = trial.output_of(type, 1, rows);
      for (std::int64_t row = 0; row < rows; ++row) matrix.set(0, row, static_cast<float>(value(row)));
      matrix.upload();
      return matrix.twin();
    };
    const auto floats_of = [&](double value) {
      return static_cast<float*>(vector_of(DType::kFp32, [=](std::int64_t /*row*/) { return value; }));
    };
    Matrix& ids = trial.output_of(DType::kInt32, 1, rows);
    ids.upload();
    const SampleArgs args{
        .dtype = dtype,
        .rows = rows,
        .cols = x.cols(),
        .logits = x.twin(),
        .logits_stride = x.stride(),
        .uniform = static_cast<float*>(vector_of(DType::kFp32, [&](std::int64_t row) { return uniform[row]; })),
        .token_ids = static_cast<std::int32_t*>(ids.twin()),
        .temperature = floats_of(filters.temperature),
        .top_k =
            static_cast<std::int32_t*>(vector_of(DType::kInt32, [&](std::int64_t /*row*/) { return filters.top_k; })),
        .top_p = floats_of(filters.top_p),
        .min_p = floats_of(filters.min_p),
        .options = trial.with_workspace(GetParam().options, baselines::cub_sample_workspace(rows, x.cols()))};
    if (GetParam().kind == Path::kHost) {
      baselines::sample_on_host(args);
    } else {
      const auto launch = GetParam().kind == Path::kCub ? baselines::cub_sample : sample;
      EXPECT_EQ(launch(args, device().executor().stream), cudaSuccess);
    }
    device().synchronize();

    const auto drawn = ids.download();
    EXPECT_TRUE(ids.margins_whole(drawn));
    TokenCounts counts;
    for (std::int64_t row = 0; row < rows; ++row) ++counts[static_cast<std::int32_t>(ids.at(drawn, 0, row))];
    return counts;
  }

  /// Even random numbers give the baselines' draws in rank order, and so to within half a draw. The kernel has an order
  /// of its own, and is held to the Dvoretzky-Kiefer-Wolfowitz bound at 10^-6.
  void expect_fit(const std::vector<double>& logits, const Filters& filters, int draws, DType dtype) {
    const double allowed = GetParam().kind == Path::kLibrary ? std::sqrt(draws * std::log(2e6) / 2) : 0.51;
    const baselines::SampleReference reference(logits, filters);
    TokenCounts counts = draw({logits.begin(), logits.end()}, filters, even_draws(draws), dtype, {3, 1});
    const std::int64_t kept = reference.kept(filters);
    const double per_weight = draws / reference.mass(kept);
    double expected = 0;
    int seen = 0;
    for (std::int64_t rank = 0; rank < kept; ++rank) {
      expected += reference.weights[rank] * per_weight;
      seen += counts[reference.ids[rank]];
      ASSERT_NEAR(seen, expected, allowed) << logits.size() << " columns, rank " << rank;
    }
    EXPECT_EQ(seen, draws) << logits.size() << " columns";
  }
};

TEST_P(Sample, ATieAtTheCutGoesToTheLowerId) {
  const std::vector<float> logits = logs_of({0.5F, 0.25F, 0.25F, 0});
  const TokenCounts two_to_one = {{0, 200}, {1, 100}};
  EXPECT_EQ(draw(logits, {1, 2, 1, 0}, even_draws(300)), two_to_one);
  EXPECT_EQ(draw(logits, {1, 0, 0.6, 0}, even_draws(300)), two_to_one);
  EXPECT_EQ(draw({-1, -0.0F, 0, 0}, {0, 0, 1, 0}, even_draws(3)), (TokenCounts{{1, 3}}));
}

TEST_P(Sample, OneHotWithFiltersThatAreOff) {
  std::vector<float> logits(32000, -kInfinity);
  logits[1] = 0;
  for (const DType dtype : kDTypes)
    EXPECT_EQ(draw(logits, {1, 1 << 30, 1, 0}, {0, kJustBelow1}, dtype), (TokenCounts{{1, 2}}));
}

TEST_P(Sample, TopKIsExactBesideOneDominantToken) {
  constexpr int kVocabulary = 151936;
  std::vector<float> p(kVocabulary, 0.9F);
  for (int id = 1; id < kVocabulary; ++id)
    p[id] = 0.2F * static_cast<float>(kVocabulary - id) / kVocabulary / kVocabulary;
  // Each of the four small ones has about 25 of the last 2^-24 steps below 1.
  std::vector<float> uniform = {0, 0.5F};
  for (int steps = 1; steps < 120; steps += 6) uniform.push_back(1 - static_cast<float>(steps) * 0x1p-24F);
  const TokenCounts counts = draw(logs_of(p), {1, 5, 1, 0}, uniform);
  EXPECT_EQ(counts.size(), 5);
  EXPECT_EQ(counts.rbegin()->first, 4);
}

TEST_P(Sample, TopPSeesOnlyWhatTopKHasKept) {
  const std::vector<float> logits = logs_of({0.1F, 0.4F, 0.2F, 0.3F});
  EXPECT_EQ(draw(logits, {1, 0, 0.5, 0}, even_draws(70)), (TokenCounts{{1, 40}, {3, 30}}));
  EXPECT_EQ(draw(logits, {1, 2, 0.5, 0}, even_draws(70)), (TokenCounts{{1, 70}}));
  EXPECT_EQ(draw(logits, {1, 0, 1, 0.4}, even_draws(90)), (TokenCounts{{1, 40}, {2, 20}, {3, 30}}));
  EXPECT_EQ(draw(logits, {0.5, 0, 1, 0.4}, even_draws(25)), (TokenCounts{{1, 16}, {3, 9}}));
}

TEST_P(Sample, TheFirstTokenIsAlwaysKept) {
  for (const Filters& filters : {Filters{1, 0, 0, 0}, {1, 0, 1, 2}, {1e-38, 0, 1, 0}})
    EXPECT_EQ(draw({1, 3, 2}, filters, {0, kJustBelow1}), (TokenCounts{{1, 2}}));
}

TEST_P(Sample, LogitsThatAreNotFiniteGiveATokenOfTheVocabulary) {
  const Filters off{1, 0, 1, 0};
  EXPECT_EQ(draw({NAN, -5, -NAN}, off, even_draws(4)), (TokenCounts{{1, 4}}));
  EXPECT_EQ(draw({kInfinity, 5, kInfinity}, off, even_draws(4)), (TokenCounts{{0, 2}, {2, 2}}));
  EXPECT_EQ(draw({-kInfinity, NAN}, off, even_draws(4)), (TokenCounts{{0, 2}, {1, 2}}));
}

TEST_P(Sample, DrawsFitTheReferencesDistribution) {
  for (const DType dtype : kDTypes) {
    for (const std::int64_t cols : {1, 77, 9001}) {
      Trial trial(device(), dtype, std::to_string(cols));
      const Matrix& row = trial.input(1, cols, {-4, 4});
      std::vector<double> logits(cols);
      for (std::int64_t col = 0; col < cols; ++col) logits[col] = row.at(0, col);
      for (const Filters& filters : {Filters{1, cols, 1, 0},
                                     {0.75, cols / 2 + 1, 0.875, 0},
                                     {2, cols, 1, 0.25},
                                     {1, cols, 0.25, 0},
                                     {1, cols / 30 + 1, 0.5, 0.875}})
        expect_fit(logits, filters, GetParam().kind == Path::kLibrary ? 1000 : 100, dtype);
    }
  }
}

// Each of the next three is too wide for a sort in one block.

TEST_P(Sample, EveryCutAmongManyEqualLogitsGoesByTheId) {
  std::vector<float> logits(3000, -0.0F);
  for (std::size_t id = 0; id < logits.size(); id += 2) logits[id] = 0;
  for (const auto& [filters, kept] :
       {std::pair{Filters{0, 0, 1, 0}, 1}, {{1, 7, 1, 0}, 7}, {{1, 0, 0.0025, 0}, 8}, {{1, 700, 0.0105, 0}, 8}}) {
    const TokenCounts counts = draw(logits, filters, even_draws(200));
    EXPECT_EQ(std::ssize(counts), kept);
    EXPECT_EQ(counts.rbegin()->first, kept - 1);
  }
}

TEST_P(Sample, ALargeTopKKeepsItsLastTokenAndNoMore) {
  constexpr int kCols = 2000;
  std::vector<float> logits(kCols);
  for (int id = 0; id < kCols; ++id) logits[id] = static_cast<float>(id * 7 % kCols - 1400) * 0x1p-20F;
  for (const int k : {513, 600, 601}) EXPECT_EQ(std::ssize(draw(logits, {1, k, 1, 0}, even_draws(2 * k))), k);
}

TEST_P(Sample, AWideRowThatIsNotFinite) {
  std::vector<float> logits(1000, NAN);
  EXPECT_EQ(draw(logits, {1, 4, 0.5, 0}, even_draws(4)), (TokenCounts{{0, 2}, {1, 2}}));
  logits[999] = std::numeric_limits<float>::lowest();
  for (const std::int64_t k : {0, 5, 900})
    EXPECT_EQ(draw(logits, {1, k, 0.5, 0}, even_draws(4)), (TokenCounts{{999, 4}}));
  logits[1] = logits[500] = kInfinity;
  for (const std::int64_t k : {0, 5, 900})
    EXPECT_EQ(draw(logits, {1, k, 1, 0.5}, even_draws(4)), (TokenCounts{{1, 2}, {500, 2}}));
}

INSTANTIATE_TEST_SUITE_P(Baselines, Sample, testing::Values(Path{"cub", Path::kCub}, Path{"host", Path::kHost}),
                         path_name);
INSTANTIATE_TEST_SUITE_P(Library, Sample, testing::ValuesIn(weightless_paths()), path_name);

class SampleLibrary : public PathTest {};

/// By sorting, by rejection, and by both a radix select and rejection. Each row keeps only its one peak.
TEST_P(SampleLibrary, RunsInAGraphAndSeesWhatThePrecedingKernelWrote) {
  for (const std::int64_t cols : {std::int64_t{769}, std::int64_t{40001}, kMaxSampleCols}) {
    Trial trial(device(), DType::kBf16, std::to_string(cols));
    Matrix& logits = trial.input(3, cols, {-1, 1}, {2, 1});
    Matrix& numbers = trial.input_of(DType::kFp32, 2, 3);
    Matrix& top_k = trial.input_of(DType::kInt32, 1, 3);
    Matrix& ids = trial.output_of(DType::kInt32, 1, 3);
    const auto peak = [=](std::int64_t row) { return row * (cols - 1) / 2; };
    for (int row = 0; row < 3; ++row) {
      logits.set(row, peak(row), 13);
      numbers.set(0, row, 0.99F);
      numbers.set(1, row, 0.25F);
      top_k.set(0, row, std::array{3.0F, 0.0F, 600.0F}[row]);
    }
    trial.expect(ids, 1, [=](std::int64_t /*only*/, std::int64_t row) {
      return Expected{static_cast<double>(peak(row)), 0};
    });
    const auto* uniform = static_cast<float*>(numbers.twin());
    const SampleArgs args{DType::kBf16,
                          3,
                          cols,
                          logits.twin(),
                          logits.stride(),
                          uniform,
                          static_cast<std::int32_t*>(ids.twin()),
                          nullptr,
                          static_cast<std::int32_t*>(top_k.twin()),
                          uniform + 3,
                          nullptr,
                          GetParam().options};
    trial.set_launch([=](Executor executor) { return sample(args, executor.stream); });
    EXPECT_TRUE(trial.gives_the_same_bits_from_a_graph());
    EXPECT_TRUE(trial.sees_what_the_preceding_kernel_wrote());
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, SampleLibrary, testing::ValuesIn(weightless_paths()), path_name);

// These return before they touch CUDA, so they need no GPU.
TEST(SampleArguments, EmptyLaunchesNothingAndBadOnesAreRefused) {
  const float number = 0;
  std::int32_t id = 0;
  const auto status = status_with(sample, {DType::kFp32, 1, 1, &number, 2 * kMaxSampleCols, &number, &id});
  EXPECT_EQ(sample({.rows = 0, .cols = 8}, nullptr), cudaSuccess);
  EXPECT_EQ(status([](auto& a) { a.cols = 0; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.cols = kMaxSampleCols + 1; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.uniform = nullptr; }), cudaErrorInvalidValue);
  EXPECT_EQ(status([](auto& a) { a.dtype = DType::kInt32; }), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace kernelmark::test
