#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "baselines/attention/reference.cuh"
#include "baselines/attention/unfused.h"
#include "bench/harness/measure/comparison.h"
#include "tests/support/trial.h"

namespace kernelmark::test {
namespace {

constexpr std::int64_t kDim = 64;

struct Scene {
  std::vector<std::int32_t> lengths;
  std::int64_t page = 0;  ///< 0: contiguous.
  std::int64_t group = 1;
  std::int64_t padding = 0;
  std::int64_t chunk_elements = baselines::UnfusedAttention::kChunkElements;
  Range queries{-2.5, 2.5};
  Range keys{-2.5, 2.5};
};

/// Operands whose unused slots and pages hold NaN, and what attention makes of them.
class Stage {
 public:
  static constexpr std::int64_t kKvHeads = 2;

  Stage(Trial& trial, const Scene& scene, DType dtype, bool prefill)
      : scene_(scene),
        dtype_(dtype),
        prefill_(prefill),
        batch_(std::ssize(scene.lengths)),
        context_(std::max(1, std::ranges::max(scene.lengths))),
        page_(scene.page > 0 ? scene.page : context_),
        pages_((context_ + page_ - 1) / page_),
        order_(batch_ * pages_),
        rows_(prefill ? std::reduce(scene.lengths.begin(), scene.lengths.end()) : batch_),
        q_(trial.input(rows_, kKvHeads * scene.group * kDim, scene.queries, {scene.padding})),
        k_(trial.input_of(dtype, batch_ * pages_ * kKvHeads * page_, kDim, {scene.padding})),
        v_(trial.input_of(dtype, k_.rows(), kDim, {scene.padding})),
        table_(trial.input_of(DType::kInt32, batch_, pages_, {1})),
        lengths_(trial.input_of(DType::kInt32, 1, batch_)),
        starts_(trial.input_of(DType::kInt32, 1, batch_ + 1)),
        y_(trial.output(rows_, q_.cols(), {scene.padding})) {
    std::mt19937 random(batch_);
    std::iota(order_.begin(), order_.end(), 0);
    if (scene.page > 0) std::ranges::shuffle(order_, random);
    std::int32_t start = 0;
    starts_.set(0, 0, 0);
    for (std::int64_t sequence = 0; sequence < batch_; ++sequence) {
      const std::int32_t length = scene.lengths[sequence];
      start += length;
      lengths_.set(0, sequence, static_cast<float>(length));
      starts_.set(0, sequence + 1, static_cast<float>(start));
      for (std::int64_t page = 0; page * page_ < length; ++page)
        table_.set(sequence, page, static_cast<float>(order_[sequence * pages_ + page]));
      for (std::int64_t i = 0; i < length * kKvHeads * kDim; ++i) {
        const std::int64_t row = slot(sequence, i / kDim % kKvHeads, i / kDim / kKvHeads);
        k_.set(row, i % kDim, std::uniform_real_distribution(scene.keys.low, scene.keys.high)(random));
        v_.set(row, i % kDim, std::uniform_real_distribution(-1.0F, 1.0F)(random));
      }
      for (std::int64_t keys = prefill ? 1 : length; keys <= length; ++keys) sights_.push_back({sequence, keys});
    }
  }

  [[nodiscard]] const Matrix& y() const { return y_; }

  [[nodiscard]] AttentionArgs args(Side side) const {
    const auto indices = [&](Matrix& matrix, bool wanted) {
      return wanted ? static_cast<const std::int32_t*>(matrix.on(side)) : nullptr;
    };
    const bool ragged = std::ranges::count(scene_.lengths, context_) < batch_;
    return {dtype_,
            prefill_,
            batch_,
            context_,
            kKvHeads * scene_.group,
            kKvHeads,
            kDim,
            0.125F,
            rows_,
            q_.on(side),
            q_.stride(),
            {k_.on(side), v_.on(side), kKvHeads * page_ * k_.stride(), page_ * k_.stride(), k_.stride(), page_,
             indices(table_, scene_.page > 0), table_.stride()},
            indices(lengths_, ragged),
            indices(starts_, ragged),
            y_.on(side),
            y_.stride()};
  }

  /// The textbook's formula, with none of the baselines' indexing.
  [[nodiscard]] std::vector<Expected> head_of_y(std::int64_t row, std::int64_t head) const {
    const auto [sequence, keys] = sights_[row];
    std::vector<long double> weights(keys);
    for (std::int64_t token = 0; token < keys; ++token) {
      long double score = 0;
      for (std::int64_t i = 0; i < kDim; ++i)
        score += q_.at(row, head * kDim + i) * k_.at(slot(sequence, head / scene_.group, token), i);
      weights[token] = score / 8;
    }
    const long double largest = keys > 0 ? std::ranges::max(weights) : 0;
    for (long double& weight : weights) weight = std::exp(weight - largest);
    const long double sum = std::reduce(weights.begin(), weights.end());
    std::vector<Expected> out(kDim);
    for (std::int64_t token = 0; token < keys; ++token) {
      for (std::int64_t i = 0; i < kDim; ++i)
        out[i].add(static_cast<double>(weights[token] / sum) * v_.at(slot(sequence, head / scene_.group, token), i));
    }
    return out;
  }

 private:
  struct Sight {
    std::int64_t sequence;
    std::int64_t keys;
  };

  [[nodiscard]] std::int64_t slot(std::int64_t sequence, std::int64_t head, std::int64_t token) const {
    return (order_[sequence * pages_ + token / page_] * kKvHeads + head) * page_ + token % page_;
  }

  Scene scene_;
  DType dtype_;
  bool prefill_;
  std::int64_t batch_, context_, page_, pages_;
  std::vector<std::int64_t> order_;
  std::int64_t rows_;
  Matrix &q_, &k_, &v_, &table_, &lengths_, &starts_, &y_;
  std::vector<Sight> sights_;  ///< For each row of q.
};

/// The benchmark's own reference must agree with the formula.
void expect_agreement(const AttentionArgs& args, std::int64_t number, const std::vector<Expected>& formula) {
  const baselines::AttentionReference reference(args);
  const auto query = reference.query(number);
  std::vector<double> scores(query.keys);
  for (std::int64_t token = 0; token < query.keys; ++token) scores[token] = reference.score(query, token);
  const double log_sum = baselines::AttentionReference::log_sum_exp(query, scores.data());
  const std::int64_t i = number % kDim;
  const double rounding_of_log_sum = query.keys > 0 ? 0x1p-52 * std::fabs(log_sum) : 0;
  EXPECT_NEAR(reference.output(query, scores.data(), log_sum, i), formula[i].value, 1e-12 + rounding_of_log_sum);
  EXPECT_GE(reference.largest_value(query.sequence, query.kv_head, i) + 1e-12, formula[i].terms);
}

class AttentionTest : public PathTest {
 protected:
  void expect_right(const Scene& scene) {
    for (const DType dtype : {DType::kFp16, DType::kBf16}) {
      for (const bool prefill : {false, true}) {
        Trial trial(device(), dtype, fmt::format("prefill {} page {} lengths {}", prefill, scene.page, scene.lengths));
        const Stage stage(trial, scene, dtype, prefill);
        AttentionArgs args = stage.args(Side::kTwin);
        std::vector<Expected> head;
        const auto formula = [&](std::int64_t row, std::int64_t col) {
          if (col % kDim == 0) {
            head = stage.head_of_y(row, col / kDim);
            expect_agreement(stage.args(Side::kHost), row * args.q_heads + col / kDim, head);
          }
          return head[col % kDim];
        };
        trial.expect(stage.y(), args.context, formula, {.term_error = bench::unit_roundoff(dtype)});
        baselines::UnfusedAttention unfused(dtype, scene.chunk_elements);
        args.options = trial.with_workspace({}, unfused.workspace_bytes(args));
        trial.set_launch([&](Executor executor) { return unfused(args, executor); });
        EXPECT_TRUE(device().executor().on_gpu ? trial.gives_the_same_bits_from_a_graph() : trial.is_right());
      }
    }
  }
};

TEST_P(AttentionTest, EveryGroupSize) {
  for (const std::int64_t group : {1, 4, 7, 8, 16}) expect_right({.lengths = {9, 9}, .group = group});
}

TEST_P(AttentionTest, LengthsOfNothingOneAndOnePastAPage) {
  for (const std::int64_t page : {0, 1, 16})
    expect_right({.lengths = {0, 1, 16, 0, 17, 33, 0}, .page = page, .group = 2});
}

TEST_P(AttentionTest, RowsThatAreNotPacked) {
  for (const std::int64_t padding : {3, 8}) expect_right({.lengths = {13, 13, 13}, .padding = padding});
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

INSTANTIATE_TEST_SUITE_P(, AttentionTest, testing::Values(Path{"gpu", Path::kThrust}, Path{"host", Path::kHost}),
                         path_name);

}  // namespace
}  // namespace kernelmark::test
