// Attention's hard values. A pass steers the scores through the first dimension of each head, where every query holds
// kLever and each key what gives it the wanted bonus.
#include "bench/attention/check_passes.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

constexpr float kLever = 64;

/// Of a score's size: what its sum in fp32 may cost a weight.
constexpr double kScoreError = 0x1p-20;

/// One row of k and v.
struct CacheSlot {
  std::int64_t head;  ///< Counted through all sequences.
  std::int64_t token;
  std::int64_t length;  ///< Of its sequence.
};

class PassMaker {
 public:
  PassMaker(const AttentionArgs& sizes, const Problem& problem)
      : a_(sizes), problem_(problem), is_paged_(std::ranges::count(problem.operands, "lengths", &Operand::name) > 0) {
    page_table_.resize(a_.batch * a_.cache.page_table_stride);
    std::iota(page_table_.begin(), page_table_.end(), 0);
    if (is_paged_) std::ranges::reverse(page_table_);
  }

  /// Each key's score is `bonus` higher. Without `keeps_rest`, a key with a bonus has no other score.
  [[nodiscard]] CheckPass with_bonus(std::string name, std::string input, float bonus, bool keeps_rest,
                                     const std::function<bool(const CacheSlot&)>& is_chosen) const {
    std::vector<float> first(a_.dim, 0);
    std::vector<float> others(a_.dim, 1);
    std::swap(first.front(), others.front());
    const Change q{.operand = "q", .scale = {.by_col = others}, .shift = {{kLever}, first}};
    const Change k{
        .operand = "k",
        .scale = {by_slot([&](const CacheSlot& s) { return keeps_rest || !is_chosen(s) ? 1.0F : 0; }), others},
        .shift = {by_slot([&](const CacheSlot& s) { return is_chosen(s) ? bonus / (a_.scale * kLever) : 0; }), first}};
    return {std::move(name), std::move(input), with_page_table({q, k}), std::abs(bonus) * kScoreError};
  }

  [[nodiscard]] CheckPass with_unused_slots() const {
    const Outer nan{.by_row = by_slot([](const CacheSlot& s) { return s.token < s.length ? 1 : NAN; })};
    return {"unused slots", "k and v are NaN past each sequence's length",
            with_page_table({{.operand = "k", .scale = nan}, {.operand = "v", .scale = nan}})};
  }

  [[nodiscard]] bool is_paged() const { return is_paged_; }

 private:
  template <class Value>
  [[nodiscard]] std::vector<float> by_slot(const Value& value) const {
    const std::int64_t page_size = a_.cache.page_size;
    const std::int64_t pages = a_.cache.page_table_stride;
    std::vector<float> values(problem_["k"].rows);
    for (std::int64_t entry = 0; entry < std::ssize(page_table_); ++entry) {
      const std::int64_t sequence = entry / pages;
      const std::int64_t length = is_paged_ ? problem_["lengths"].given[sequence] : a_.context;
      for (std::int64_t head = 0; head < a_.kv_heads; ++head) {
        float* page = values.data() + (page_table_[entry] * a_.kv_heads + head) * page_size;
        for (std::int64_t slot = 0; slot < page_size; ++slot)
          page[slot] = value({sequence * a_.kv_heads + head, entry % pages * page_size + slot, length});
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
  std::vector<std::int32_t> page_table_;
};

}  // namespace

CheckPasses attention_passes(const AttentionArgs& sizes, const Problem& problem) {
  const PassMaker make(sizes, problem);
  const auto all = [](const CacheSlot&) { return true; };
  CheckPasses passes = {
      make.with_bonus("shifted up", "every score + 200", kFar, /*keeps_rest=*/true, all),
      make.with_bonus("shifted down", "every score is -60000", kVeryNegative, /*keeps_rest=*/false, all),
      make.with_bonus("spikes", "one key of each head scores 200", kFar, /*keeps_rest=*/false,
                      [](const CacheSlot& s) { return s.token == spread_index(s.head, s.length); }),
      make.with_bonus("edges", "the first and the last key score 30", 30, /*keeps_rest=*/false,
                      [](const CacheSlot& s) { return s.token == 0 || s.token == s.length - 1; })};
  if (make.is_paged()) passes.push_back(make.with_unused_slots());
  if (sizes.dtype != DType::kFp16) {
    passes.push_back({"beyond fp16",
                      "q and v times 2^17, and k over 2^17",
                      {scaled(problem["q"], kBeyondFp16), scaled(problem["k"], 1 / kBeyondFp16),
                       scaled(problem["v"], kBeyondFp16)}});
  }
  return passes;
}

}  // namespace kernelmark::bench
