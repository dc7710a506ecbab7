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
      EXPECT_EQ(baselines::cub_sample(args, device().executor().stream), cudaSuccess);
    }
    device().synchronize();

    const auto drawn = ids.download();
    EXPECT_TRUE(ids.margins_whole(drawn));
    TokenCounts counts;
    for (std::int64_t row = 0; row < rows; ++row) ++counts[static_cast<std::int32_t>(ids.at(drawn, 0, row))];
    return counts;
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

TEST_P(Sample, EvenRandomNumbersGiveTheReferencesDistribution) {
  constexpr int kDraws = 100;
  for (const DType dtype : kDTypes) {
    for (const std::int64_t cols : {1, 77, 9001}) {
      Trial trial(device(), dtype, std::to_string(cols));
      const Matrix& row = trial.input(1, cols, {-4, 4});
      std::vector<double> logits(cols);
      for (std::int64_t col = 0; col < cols; ++col) logits[col] = row.at(0, col);
      for (const Filters& filters : {Filters{1, cols, 1, 0}, {0.75, cols / 2 + 1, 0.875, 0}, {2, cols, 1, 0.25}}) {
        const baselines::SampleReference reference(logits, filters);
        TokenCounts counts = draw({logits.begin(), logits.end()}, filters, even_draws(kDraws), dtype, {3, 1});
        const std::int64_t kept = reference.kept(filters);
        const double per_weight = kDraws / reference.mass(kept);
        double expected = 0;
        int seen = 0;
        for (std::int64_t rank = 0; rank < kept; ++rank) {
          expected += reference.weights[rank] * per_weight;
          seen += counts[reference.ids[rank]];
          ASSERT_NEAR(seen, expected, 0.51) << cols << " columns, rank " << rank;
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Paths, Sample, testing::Values(Path{"cub", Path::kCub}, Path{"host", Path::kHost}), path_name);

}  // namespace
}  // namespace kernelmark::test
