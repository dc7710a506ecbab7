#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/elements.cuh"
#include "kernelmark/moe.h"

namespace kernelmark::baselines {

/// moe_route in float64, in steps whose results a caller keeps in tables.
class RouteReference {
 public:
  explicit RouteReference(const MoeRouteArgs& a) : a_(a), logits_{a.dtype, a.logits, a.logits_stride} {}

  /// The log of a softmax's denominator.
  __host__ __device__ double log_sum_exp(std::int64_t token) const {
    double max = -HUGE_VAL;
    for (std::int64_t e = 0; e < a_.experts; ++e) max = fmax(max, logit(token, e));
    double sum = 0;
    for (std::int64_t e = 0; e < a_.experts && max > -HUGE_VAL; ++e) sum += exp(logit(token, e) - max);
    return max > -HUGE_VAL ? max + log(sum) : 0;
  }

  __host__ __device__ double score(std::int64_t token, std::int64_t expert, double log_sum) const {
    const double x = logit(token, expert);
    return a_.scoring == Scoring::kSigmoid ? 1 / (1 + exp(-x)) : exp(x - log_sum);
  }

  // From here on, `scores` and `group_scores` are one token's.

  __host__ __device__ double key(const double* scores, std::int64_t expert) const {
    return scores[expert] + (a_.bias != nullptr ? a_.bias[expert] : 0);
  }

  __host__ __device__ double group_score(const double* scores, std::int64_t group) const {
    double best = -HUGE_VAL;
    double second = -HUGE_VAL;
    for (std::int64_t e = group * group_size(); e < (group + 1) * group_size(); ++e) {
      second = fmax(second, fmin(best, key(scores, e)));
      best = fmax(best, key(scores, e));
    }
    return a_.group_best == 2 && group_size() > 1 ? best + second : best;
  }

  /// If `expert` is chosen, writes it to its place among the token's `ids`, which come best first.
  __host__ __device__ void place(const double* scores, const double* group_scores, std::int32_t expert,
                                 std::int32_t* ids) const {
    if (!is_kept(group_scores, expert / group_size())) return;
    const double own = key(scores, expert);
    std::int64_t better = 0;
    for (std::int32_t group = 0; group < a_.groups && better < a_.top; ++group) {
      if (!is_kept(group_scores, group)) continue;
      for (std::int32_t e = group * group_size(); e < (group + 1) * group_size() && better < a_.top; ++e)
        better += precedes(key(scores, e), e, own, expert) ? 1 : 0;
    }
    if (better < a_.top) ids[better] = expert;
  }

  __host__ __device__ void select(const double* scores, const double* group_scores, std::int32_t* ids) const {
    for (std::int32_t expert = 0; expert < a_.experts; ++expert) place(scores, group_scores, expert, ids);
  }

  /// Whether `ids` are a right choice in any order, with ties, and what fp32 cannot tell from ties, broken in any way.
  __host__ __device__ bool accepts(const double* scores, const double* group_scores, const std::int32_t* ids) const {
    const auto clearly_above = [](double x, double y) { return x - y > 0x1p-18 * fmax(fabs(x), fabs(y)) + 0x1p-126; };
    const auto times_chosen = [&](std::int64_t expert) {
      int times = 0;
      for (std::int64_t j = 0; j < a_.top; ++j) times += ids[j] == expert ? 1 : 0;
      return times;
    };
    std::uint32_t used = 0;
    double least = HUGE_VAL;
    for (std::int64_t j = 0; j < a_.top; ++j) {
      if (ids[j] < 0 || ids[j] >= a_.experts || times_chosen(ids[j]) > 1) return false;
      used |= 1U << ids[j] / group_size();
      least = fmin(least, key(scores, ids[j]));
    }
    // The groups that must have been kept: those in use, and each that clearly beats one of them.
    std::int64_t kept = 0;
    for (std::int64_t g = 0; g < a_.groups; ++g) {
      bool must_be_kept = (used >> g & 1) != 0;
      std::int64_t rivals = 0;
      for (std::int64_t other = 0; other < a_.groups; ++other) {
        const bool beats = clearly_above(group_scores[g], group_scores[other]);
        must_be_kept = must_be_kept || (beats && (used >> other & 1) != 0);
        if (other != g && !beats) ++rivals;
      }
      if (!must_be_kept && rivals >= a_.keep) continue;
      ++kept;
      for (std::int64_t e = g * group_size(); e < (g + 1) * group_size(); ++e) {
        if (clearly_above(key(scores, e), least) && times_chosen(e) == 0) return false;
      }
    }
    return kept <= a_.keep;
  }

  __host__ __device__ double weight(const double* scores, const std::int32_t* ids, std::int64_t j) const {
    double sum = 1e-20;
    for (std::int64_t other = 0; other < a_.top; ++other) sum += scores[ids[other]];
    return scores[ids[j]] / (a_.renormalize ? sum : 1) * a_.scale;
  }

 private:
  /// Among equals the lower id wins.
  static __host__ __device__ bool precedes(double value, std::int32_t id, double other_value, std::int32_t other_id) {
    return value > other_value || (value == other_value && id < other_id);
  }
  __host__ __device__ bool is_kept(const double* group_scores, std::int32_t group) const {
    std::int64_t better = 0;
    for (std::int32_t other = 0; other < a_.groups; ++other)
      better += precedes(group_scores[other], other, group_scores[group], group) ? 1 : 0;
    return better < a_.keep;
  }
  __host__ __device__ double logit(std::int64_t token, std::int64_t e) const {
    return fmax(logits_(token, e), -HUGE_VAL);
  }
  __host__ __device__ std::int32_t group_size() const {
    return static_cast<std::int32_t>(a_.experts) / static_cast<std::int32_t>(a_.groups);
  }

  MoeRouteArgs a_;
  MatrixView logits_;
};

}  // namespace kernelmark::baselines
