#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "baselines/logits/filters.cuh"

namespace kernelmark::baselines {

/// One row of `sample` in float64, on the host. A token is drawn in proportion to its weight, from the first kept()
/// ranks.
struct SampleReference {
  std::vector<std::int32_t> ids;  ///< By rank,
  std::vector<double> weights;    ///< as are these. The first is 1.

  SampleReference(std::span<const double> logits, const Filters& filters) : ids(logits.size()) {
    std::iota(ids.begin(), ids.end(), 0);
    std::ranges::stable_sort(ids, [&](std::int32_t a, std::int32_t b) { return logits[a] > logits[b]; });
    weights.reserve(ids.size());
    for (const std::int32_t id : ids) weights.push_back(std::exp(filters.exponent(logits[id], logits[ids.front()])));
  }

  /// Of the first `ranks`.
  [[nodiscard]] double mass(std::int64_t ranks) const {
    return std::accumulate(weights.begin(), weights.begin() + ranks, 0.0);
  }

  [[nodiscard]] std::int64_t kept(const Filters& filters) const {
    const double nucleus = filters.top_p < 1 ? filters.top_p * mass(filters.top_k) : HUGE_VAL;
    std::int64_t rank = 1;
    for (double before = 1; rank < filters.top_k && before < nucleus; before += weights[rank++]) {
      if (weights[rank] < filters.min_p || weights[rank] == 0) break;
    }
    return rank;
  }
};

}  // namespace kernelmark::baselines
