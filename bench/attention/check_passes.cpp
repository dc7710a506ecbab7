// Attention's hard values. A pass steers the scores through the last dimension of each head, where the chosen keys hold
// kLever, the others 0, and every query what gives the chosen ones the wanted bonus.
#include "bench/attention/check_passes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "baselines/attention/sequences.cuh"
#include "bench/attention/problem.h"
#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

using baselines::KeyRange;

constexpr float kLever = 128;

/// Of a score's size: what its sum in fp32 may cost a weight.
constexpr double kScoreError = 0x1p-20;

/// The same for a capped score, whose tanh may be PTX's tanh.approx.
constexpr double kTanhError = 0x1p-11;

/// One row of k and v.
struct CacheSlot {
  std::int64_t head;  ///< Counted through all sequences.
  std::int64_t token;
  KeyRange live;  ///< Of its sequence.
};

bool has(const Problem& problem, const char* operand) {
  return std::ranges::count(problem.operands, operand, &Operand::name) > 0;
}

class PassMaker {
 public:
  PassMaker(const AttentionArgs& sizes, const Problem& problem)
      : a_(sizes), problem_(problem), is_paged_(has(problem, "page_table")), has_lengths_(has(problem, "lengths")) {
    if (is_paged_) page_table_ = problem["page_table"].given;
    if (!page_table_.empty()) return;
    page_table_.resize(a_.batch * a_.cache.page_table_stride);
    std::iota(page_table_.begin(), page_table_.end(), 0);
    if (is_paged_) std::ranges::reverse(page_table_);
  }

  /// Each chosen key's score is `bonus` higher. Without `keeps_rest`, a key with a bonus has no other score.
  [[nodiscard]] CheckPass with_bonus(std::string name, std::string input, float bonus, bool keeps_rest,
                                     const std::function<bool(const CacheSlot&)>& is_chosen) const {
    std::vector<float> last(a_.dim, 0);
    std::vector<float> others(a_.dim, 1);
    std::swap(last.back(), others.back());
    const float key_scale = a_.cache.is_fp8 ? kUsualKeyScale : 1;
    Change q{.operand = "q", .scale = {.by_col = others}, .shift = {{bonus / (a_.scale * kLever * key_scale)}, last}};
    Change k{.operand = "k",
             .scale = {.by_col = others},
             .shift = {by_slot([&](const CacheSlot& s) { return is_chosen(s) ? kLever : 0; }), last}};
    if (!keeps_rest && has(problem_, "v"))
      k.scale.by_row = by_slot([&](const CacheSlot& s) { return is_chosen(s) ? 0.0F : 1; });
    if (!keeps_rest && !has(problem_, "v")) q.scale.by_row = {0};  // The keys are the values too, and must stay.

    std::vector<Change> changes = {q, k};
    if (a_.cache.is_fp8) changes.push_back({.operand = "k_scale", .values = Values{key_scale, key_scale}});
    const double error =
        a_.softcap > 0 ? std::min(std::abs(bonus), a_.softcap) * kTanhError : std::abs(bonus) * kScoreError;
    return {std::move(name), std::move(input), with_page_table(std::move(changes)), error};
  }

  [[nodiscard]] CheckPass with_unused_slots() const {
    const Outer nan{.by_row = by_slot([](const CacheSlot& s) { return s.live.holds(s.token) ? 1 : NAN; })};
    std::vector<Change> changes = {{.operand = "k", .scale = nan}};
    if (has(problem_, "v")) changes.push_back({.operand = "v", .scale = nan});
    return {"unused slots",
            a_.window > 0 ? "the cache is NaN before each sequence's windows, and past its length"
                          : "k and v are NaN past each sequence's length",
            with_page_table(std::move(changes))};
  }

  [[nodiscard]] bool has_unused_slots() const {
    return has_lengths_ || baselines::Sequences{a_}.live_at(a_.context).first > 0;
  }

 private:
  template <class Value>
  [[nodiscard]] std::vector<float> by_slot(const Value& value) const {
    const std::int64_t page_size = a_.cache.page_size;
    const std::int64_t pages = a_.cache.page_table_stride;
    const baselines::Sequences sequences{a_};
    std::vector<float> values(problem_["k"].rows);
    for (std::int64_t entry = 0; entry < std::ssize(page_table_); ++entry) {
      const std::int64_t sequence = entry / pages;
      const KeyRange live = sequences.live_at(has_lengths_ ? problem_["lengths"].given[sequence] : a_.context);
      for (std::int64_t head = 0; head < a_.kv_heads; ++head) {
        float* page = values.data() + (page_table_[entry] * a_.kv_heads + head) * page_size;
        for (std::int64_t slot = 0; slot < page_size; ++slot)
          page[slot] = value({sequence * a_.kv_heads + head, entry % pages * page_size + slot, live});
      }
    }
    return values;
  }

  /// The timed one is drawn on the device, so a pass that must know where each token lies brings its own.
  [[nodiscard]] std::vector<Change> with_page_table(std::vector<Change> changes) const {
    if (is_paged_) changes.push_back({.operand = "page_table", .given = page_table_});
    return changes;
  }

  const AttentionArgs& a_;
  const Problem& problem_;
  bool is_paged_;
  bool has_lengths_;
  std::vector<std::int32_t> page_table_;
};

/// Scores stay as they are, and y leaves fp16's range.
CheckPass beyond_fp16(const Problem& problem) {
  const bool fp8 = has(problem, "k_scale");
  const Operand& k = problem[fp8 ? "k_scale" : "k"];
  if (!has(problem, "v"))
    return {"beyond fp16",
            "k times 2^17, and q over 2^17",
            {scaled(problem["q"], 1 / kBeyondFp16), scaled(k, kBeyondFp16)}};
  return {"beyond fp16",
          "q and v times 2^17, and k over 2^17",
          {scaled(problem["q"], kBeyondFp16), scaled(k, 1 / kBeyondFp16),
           scaled(problem[fp8 ? "v_scale" : "v"], kBeyondFp16)}};
}

}  // namespace

CheckPasses attention_passes(const AttentionArgs& sizes, const Problem& problem) {
  const PassMaker make(sizes, problem);
  const auto all = [](const CacheSlot&) { return true; };
  const auto is_spike = [](const CacheSlot& s) {
    return s.token == s.live.first + spread_index(s.head, s.live.count());
  };
  CheckPasses passes = {
      make.with_bonus("shifted up", "every score + 200", kFar, /*keeps_rest=*/true, all),
      make.with_bonus("shifted down", "every score is -60000", kVeryNegative, /*keeps_rest=*/false, all),
      make.with_bonus("spikes", "one key of each head scores 200", kFar, /*keeps_rest=*/false, is_spike),
      make.with_bonus("edges", "the first and the last key score 30", 30, /*keeps_rest=*/false,
                      [](const CacheSlot& s) { return s.token == s.live.first || s.token == s.live.end - 1; })};
  if (sizes.window > 0) {
    passes.push_back(make.with_bonus(
        "window's edge", "the last query's oldest key and its neighbours score 30", 30, /*keeps_rest=*/false,
        [&](const CacheSlot& s) { return std::abs(s.token - (s.live.end - sizes.window)) <= 1; }));
  }
  if (sizes.softcap > 0)
    passes.push_back(make.with_bonus("far past the cap", "one key of each head scores 60000", -kVeryNegative,
                                     /*keeps_rest=*/false, is_spike));
  if (make.has_unused_slots()) passes.push_back(make.with_unused_slots());
  if (sizes.dtype != DType::kFp16) passes.push_back(beyond_fp16(problem));
  return passes;
}

}  // namespace kernelmark::bench
