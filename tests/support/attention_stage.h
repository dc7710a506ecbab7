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

  // The variants, as AttentionArgs has them.
  std::int64_t v_dim = 0;  ///< At most `dim`.
  bool is_latent = false;  ///< There is one KV head, and its values are the start of its keys.
  std::int64_t new_tokens = 0;
  std::int64_t window = 0;
  float softcap = 0;
  bool has_sinks = false;
  bool is_fp8 = false;
};

/// Operands whose unused slots and pages, and expired keys, hold NaN, and what attention makes of them.
class Stage {
 public:
  Stage(Trial& trial, const Scene& scene, DType dtype, bool prefill)
      : scene_(scene),
        dtype_(dtype),
        prefill_(prefill),
        kv_heads_(scene.is_latent ? 1 : 2),
        dim_(scene.dim),
        v_dim_(scene.v_dim > 0 ? scene.v_dim : dim_),
        batch_(std::ssize(scene.lengths)),
        context_(std::max(1, std::ranges::max(scene.lengths))),
        page_(scene.page > 0 ? scene.page : context_),
        pages_((context_ + page_ - 1) / page_),
        order_(batch_ * pages_),
        sights_(find_sights()),
        q_(trial.input(std::ssize(sights_), kv_heads_ * scene.group * dim_, scene.queries, scene.placement)),
        k_(trial.input_of(scene.is_fp8 ? DType::kE4m3 : dtype, batch_ * pages_ * kv_heads_ * page_, dim_,
                          scene.placement)),
        v_(scene.is_latent ? k_ : trial.input_of(k_.dtype(), k_.rows(), v_dim_, scene.placement)),
        table_(trial.input_of(DType::kInt32, batch_, pages_, {1})),
        lengths_(trial.input_of(DType::kInt32, 1, batch_)),
        starts_(trial.input_of(DType::kInt32, 1, batch_ + 1)),
        sinks_(trial.input_of(DType::kFp32, 1, kv_heads_ * scene.group)),
        k_scale_(trial.input_of(DType::kFp32, 1, 1)),
        v_scale_(trial.input_of(DType::kFp32, 1, 1)),
        y_(trial.output(q_.rows(), kv_heads_ * scene.group * v_dim_, scene.placement)) {
    std::mt19937 random(batch_);
    std::iota(order_.begin(), order_.end(), 0);
    if (scene.page > 0) std::ranges::shuffle(order_, random);
    std::int64_t start = 0;
    starts_.set(0, 0, 0);
    for (std::int64_t sequence = 0; sequence < batch_; ++sequence) {
      const std::int32_t length = scene.lengths[sequence];
      lengths_.set(0, sequence, static_cast<float>(length));
      if (length > 0) fill_cache(sequence, sights_[start].first, random);
      start += queries_of(length);
      starts_.set(0, sequence + 1, static_cast<float>(start));
    }
    sinks_.fill(random, -1, 5);
    k_scale_.set(0, 0, scene.is_fp8 ? 0.7F : 1);
    v_scale_.set(0, 0, scene.is_fp8 ? 3.3F : 1);
    for (std::int64_t row = 0; row < k_.rows(); ++row) {
      for (std::int64_t i = 0; i < dim_; ++i) keys_.push_back(k_.at(row, i) * k_scale_.at(0, 0));
      for (std::int64_t i = 0; i < v_dim_; ++i) values_.push_back(v_.at(row, i) * v_scale_.at(0, 0));
    }
  }

  [[nodiscard]] const Matrix& y() const { return y_; }

  [[nodiscard]] AttentionArgs args(Side side) const {
    const auto indices = [&](Matrix& matrix, bool wanted) {
      return wanted ? static_cast<const std::int32_t*>(matrix.on(side)) : nullptr;
    };
    const auto floats = [&](Matrix& matrix, bool wanted) {
      return wanted ? static_cast<const float*>(matrix.on(side)) : nullptr;
    };
    const auto strides_of = [&](const Matrix& cached) {
      return CacheStrides{kv_heads_ * page_ * cached.stride(), head_rows() * cached.stride(),
                          slot_rows() * cached.stride()};
    };
    const CacheStrides k = strides_of(k_);
    const bool ragged = std::ranges::count(scene_.lengths, context_) < batch_;
    return {.dtype = dtype_,
            .prefill = prefill_,
            .batch = batch_,
            .context = context_,
            .q_heads = kv_heads_ * scene_.group,
            .kv_heads = kv_heads_,
            .dim = dim_,
            .scale = 0.125F,
            .q_rows = q_.rows(),
            .q = q_.on(side),
            .q_stride = q_.stride(),
            .cache = {k_.on(side), v_.on(side), k.page, k.head, k.slot, page_, indices(table_, scene_.page > 0),
                      table_.stride(), v_.stride() != k_.stride() ? std::optional(strides_of(v_)) : std::nullopt,
                      scene_.is_fp8, floats(k_scale_, scene_.is_fp8), floats(v_scale_, scene_.is_fp8)},
            .lengths = indices(lengths_, ragged),
            .q_starts = indices(starts_, ragged),
            .y = y_.on(side),
            .y_stride = y_.stride(),
            .v_dim = scene_.v_dim,
            .queries = scene_.new_tokens,
            .window = scene_.window,
            .softcap = scene_.softcap,
            .sinks = floats(sinks_, scene_.has_sinks)};
  }

  struct Head {
    std::vector<Expected> y;
    double lse = 0;
  };

  /// The textbook's formula, with none of the baselines' indexing.
  [[nodiscard]] Head head_of_y(std::int64_t row, std::int64_t head) const {
    const auto [sequence, first, end] = sights_[row];
    std::vector<double> query(dim_);
    for (std::int64_t i = 0; i < dim_; ++i) query[i] = q_.at(row, head * dim_ + i);
    std::vector<double> weights;
    for (std::int64_t token = first; token < end; ++token) {
      const double* key = &keys_[slot(sequence, head / scene_.group, token) * dim_];
      const double score = std::inner_product(query.begin(), query.end(), key, 0.0) / 8;
      weights.push_back(scene_.softcap > 0 ? scene_.softcap * std::tanh(score / scene_.softcap) : score);
    }
    if (scene_.has_sinks) weights.push_back(sinks_.at(0, head));
    const double largest = weights.empty() ? 0 : std::ranges::max(weights);
    for (double& weight : weights) weight = std::exp(weight - largest);
    const double sum = std::reduce(weights.begin(), weights.end());
    std::vector<Expected> out(v_dim_);
    for (std::int64_t token = first; token < end; ++token) {
      const double* value = &values_[slot(sequence, head / scene_.group, token) * v_dim_];
      const double weight = weights[token - first] / sum;
      for (std::int64_t i = 0; i < v_dim_; ++i) out[i].add(weight * value[i]);
    }
    return {out, largest + std::log(sum)};
  }

 private:
  /// The tokens that a row of q sees.
  struct Sight {
    std::int64_t sequence;
    std::int64_t first;
    std::int64_t end;
  };

  [[nodiscard]] std::int64_t queries_of(std::int64_t length) const {
    if (!prefill_) return std::max<std::int64_t>(scene_.new_tokens, 1);
    return scene_.new_tokens > 0 ? std::min(scene_.new_tokens, length) : length;
  }

  [[nodiscard]] std::vector<Sight> find_sights() const {
    std::vector<Sight> sights;
    for (std::int64_t sequence = 0; sequence < batch_; ++sequence) {
      const std::int64_t length = scene_.lengths[sequence];
      for (std::int64_t end = length - queries_of(length) + 1; end <= length; ++end)
        sights.push_back({sequence, scene_.window > 0 ? std::max<std::int64_t>(end - scene_.window, 0) : 0, end});
    }
    return sights;
  }

  void fill_cache(std::int64_t sequence, std::int64_t first, std::mt19937& random) {
    std::uniform_real_distribution keys(scene_.keys.low, scene_.keys.high);
    std::uniform_real_distribution values(-1.0F, 1.0F);
    for (std::int64_t token = first; token < scene_.lengths[sequence]; ++token) {
      table_.set(sequence, token / page_, static_cast<float>(order_[sequence * pages_ + token / page_]));
      for (std::int64_t i = 0; i < kv_heads_ * dim_; ++i) {
        const std::int64_t row = slot(sequence, i / dim_, token);
        k_.set(row, i % dim_, keys(random) + scene_.tilt * static_cast<float>(token));
        if (!scene_.is_latent && i % dim_ < v_dim_) v_.set(row, i % dim_, values(random));
      }
    }
  }

  [[nodiscard]] std::int64_t head_rows() const { return scene_.heads_inside_slots ? 1 : page_; }
  [[nodiscard]] std::int64_t slot_rows() const { return scene_.heads_inside_slots ? kv_heads_ : 1; }

  [[nodiscard]] std::int64_t slot(std::int64_t sequence, std::int64_t head, std::int64_t token) const {
    return order_[sequence * pages_ + token / page_] * kv_heads_ * page_ + head * head_rows() +
           token % page_ * slot_rows();
  }

  Scene scene_;
  DType dtype_;
  bool prefill_;
  std::int64_t kv_heads_, dim_, v_dim_, batch_, context_, page_, pages_;
  std::vector<std::int64_t> order_;
  std::vector<Sight> sights_;  ///< For each row of q.
  Matrix &q_, &k_, &v_, &table_, &lengths_, &starts_, &sinks_, &k_scale_, &v_scale_, &y_;
  std::vector<double> keys_, values_;
};

}  // namespace kernelmark::test
