// The operands of one launch of attention.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "baselines/attention/unfused.h"
#include "kernelmark/attention.h"
#include "tests/support/trial.h"

namespace kernelmark::test {

struct Scene {
  std::vector<std::int32_t> lengths;
  std::int64_t page = 0;  ///< 0: contiguous.
  std::int64_t group = 1;
  std::int64_t dim = 64;
  Placement placement{};
  bool heads_inside_slots = false;  ///< The cache is [page, slot, head, dim].
  std::int64_t chunk_elements = baselines::UnfusedAttention::kChunkElements;
  Range queries{-2.5, 2.5};
  Range keys{-2.5, 2.5};
  float tilt = 0;  ///< Added to each element of a key, times its token.
};

/// Operands whose unused slots and pages hold NaN, and what attention makes of them.
class Stage {
 public:
  static constexpr std::int64_t kKvHeads = 2;

  Stage(Trial& trial, const Scene& scene, DType dtype, bool prefill)
      : scene_(scene),
        dtype_(dtype),
        prefill_(prefill),
        dim_(scene.dim),
        batch_(std::ssize(scene.lengths)),
        context_(std::max(1, std::ranges::max(scene.lengths))),
        page_(scene.page > 0 ? scene.page : context_),
        pages_((context_ + page_ - 1) / page_),
        order_(batch_ * pages_),
        rows_(prefill ? std::reduce(scene.lengths.begin(), scene.lengths.end()) : batch_),
        q_(trial.input(rows_, kKvHeads * scene.group * dim_, scene.queries, scene.placement)),
        k_(trial.input_of(dtype, batch_ * pages_ * kKvHeads * page_, dim_, scene.placement)),
        v_(trial.input_of(dtype, k_.rows(), dim_, scene.placement)),
        table_(trial.input_of(DType::kInt32, batch_, pages_, {1})),
        lengths_(trial.input_of(DType::kInt32, 1, batch_)),
        starts_(trial.input_of(DType::kInt32, 1, batch_ + 1)),
        y_(trial.output(rows_, q_.cols(), scene.placement)) {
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
      for (std::int64_t i = 0; i < length * kKvHeads * dim_; ++i) {
        const std::int64_t token = i / dim_ / kKvHeads;
        const std::int64_t row = slot(sequence, i / dim_ % kKvHeads, token);
        k_.set(row, i % dim_,
               std::uniform_real_distribution(scene.keys.low, scene.keys.high)(random) +
                   scene.tilt * static_cast<float>(token));
        v_.set(row, i % dim_, std::uniform_real_distribution(-1.0F, 1.0F)(random));
      }
      for (std::int64_t keys = prefill ? 1 : length; keys <= length; ++keys) sights_.push_back({sequence, keys});
    }
    for (std::int64_t i = 0; i < k_.rows() * dim_; ++i) {
      keys_.push_back(k_.at(i / dim_, i % dim_));
      values_.push_back(v_.at(i / dim_, i % dim_));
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
            dim_,
            0.125F,
            rows_,
            q_.on(side),
            q_.stride(),
            {k_.on(side), v_.on(side), kKvHeads * page_ * k_.stride(), head_rows() * k_.stride(),
             slot_rows() * k_.stride(), page_, indices(table_, scene_.page > 0), table_.stride()},
            indices(lengths_, ragged),
            indices(starts_, ragged),
            y_.on(side),
            y_.stride()};
  }

  /// The textbook's formula, with none of the baselines' indexing.
  [[nodiscard]] std::vector<Expected> head_of_y(std::int64_t row, std::int64_t head) const {
    const auto [sequence, keys] = sights_[row];
    std::vector<double> query(dim_);
    for (std::int64_t i = 0; i < dim_; ++i) query[i] = q_.at(row, head * dim_ + i);
    std::vector<double> weights(keys);
    for (std::int64_t token = 0; token < keys; ++token) {
      const double* key = &keys_[slot(sequence, head / scene_.group, token) * dim_];
      weights[token] = std::inner_product(query.begin(), query.end(), key, 0.0) / 8;
    }
    const double largest = keys > 0 ? std::ranges::max(weights) : 0;
    for (double& weight : weights) weight = std::exp(weight - largest);
    const double sum = std::reduce(weights.begin(), weights.end());
    std::vector<Expected> out(dim_);
    for (std::int64_t token = 0; token < keys; ++token) {
      const double* value = &values_[slot(sequence, head / scene_.group, token) * dim_];
      const double weight = weights[token] / sum;
      for (std::int64_t i = 0; i < dim_; ++i) out[i].add(weight * value[i]);
    }
    return out;
  }

 private:
  struct Sight {
    std::int64_t sequence;
    std::int64_t keys;
  };

  [[nodiscard]] std::int64_t head_rows() const { return scene_.heads_inside_slots ? 1 : page_; }
  [[nodiscard]] std::int64_t slot_rows() const { return scene_.heads_inside_slots ? kKvHeads : 1; }

  [[nodiscard]] std::int64_t slot(std::int64_t sequence, std::int64_t head, std::int64_t token) const {
    return order_[sequence * pages_ + token / page_] * kKvHeads * page_ + head * head_rows() +
           token % page_ * slot_rows();
  }

  Scene scene_;
  DType dtype_;
  bool prefill_;
  std::int64_t dim_, batch_, context_, page_, pages_;
  std::vector<std::int64_t> order_;
  std::int64_t rows_;
  Matrix &q_, &k_, &v_, &table_, &lengths_, &starts_, &y_;
  std::vector<double> keys_, values_;
  std::vector<Sight> sights_;  ///< For each row of q.
};

}  // namespace kernelmark::test
