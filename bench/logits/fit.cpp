// The share of the draws that falls into a set of tokens is binomial. Chernoff's bound says how far it can stray, and
// is tried on the best ranks and on the lowest ids, in sets of many sizes.
#include "bench/logits/fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "baselines/logits/sample_reference.h"

namespace kernelmark::bench {
namespace {

using baselines::Filters;
using baselines::SampleReference;

/// e^-26, on both sides of fewer than 64 sets, is below 10^-9.
constexpr double kMostSurprise = 26;

/// The relative entropy of one coin from another.
double divergence(double seen, double expected) {
  const auto term = [](double p, double q) { return p > 0 ? p * std::log(p / q) : 0; };
  return term(seen, expected) + term(1 - seen, 1 - expected);
}

class DrawsOfRow {
 public:
  DrawsOfRow(std::span<const double> logits, const Filters& filters, double slack)
      : row_(logits, filters), counts_(logits.size()) {
    const Filters strict{filters.temperature, filters.top_k, filters.top_p - slack, filters.min_p * (1 + slack)};
    const Filters lax{filters.temperature, ties_of(filters.top_k - 1).second, filters.top_p + slack,
                      filters.min_p * (1 - slack)};
    const std::int64_t strictly_kept = row_.kept(strict);
    const auto [first_tied, end] = ties_of(strictly_kept - 1);
    surely_kept_ = end == strictly_kept ? end : first_tied;
    maybe_kept_ = ties_of(row_.kept(lax) - 1).second;
  }

  std::optional<std::string> judge(std::span<const std::int32_t> draws) {
    draws_ = static_cast<double>(draws.size());
    for (const std::int32_t id : draws) {
      if (id < 0 || id >= std::ssize(counts_)) return fmt::format("it drew {}, which is outside the vocabulary", id);
      ++counts_[id];
    }
    for (std::int64_t rank = maybe_kept_; rank < std::ssize(counts_); ++rank) {
      if (counts_[row_.ids[rank]] > 0)
        return fmt::format("it drew token {}, of rank {}, but the filters keep only {}", row_.ids[rank], rank + 1,
                           maybe_kept_);
    }
    for (const std::int64_t ranks : sizes_below(maybe_kept_)) {
      const auto is_in = [&](std::int64_t rank) { return rank < ranks; };
      if (auto why = stray_share(fmt::format("the {} likeliest", ranks), is_in)) return why;
    }
    for (std::int64_t eighths = 1; eighths < 8; ++eighths) {
      const std::int64_t ids = std::ssize(counts_) * eighths / 8;
      const auto is_in = [&](std::int64_t rank) { return row_.ids[rank] < ids; };
      if (auto why = stray_share(fmt::format("the ids below {}", ids), is_in)) return why;
    }
    return std::nullopt;
  }

 private:
  static std::set<std::int64_t> sizes_below(std::int64_t end) {
    std::set<std::int64_t> sizes;
    for (std::int64_t size = 1; size < end; size += size < 16 ? 1 : size) sizes.insert(size);
    for (std::int64_t eighths = 1; eighths < 8; ++eighths) sizes.insert(end * eighths / 8);
    return sizes;
  }

  /// The first rank that has the weight of `rank`, and the first after those.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> ties_of(std::int64_t rank) const {
    const auto [first, end] =
        std::equal_range(row_.weights.begin(), row_.weights.end(), row_.weights[rank], std::greater());
    return {first - row_.weights.begin(), end - row_.weights.begin()};
  }

  [[nodiscard]] std::optional<std::string> stray_share(const std::string& name,
                                                       const std::function<bool(std::int64_t rank)>& is_in) const {
    // The mass outside the set, and inside it.
    std::array<double, 2> least{};
    std::array<double, 2> most{};
    double hits = 0;
    for (std::int64_t rank = 0; rank < maybe_kept_; ++rank) {
      const bool inside = is_in(rank);
      most.at(inside ? 1 : 0) += row_.weights[rank];
      if (rank < surely_kept_) least.at(inside ? 1 : 0) += row_.weights[rank];
      if (inside) hits += counts_[row_.ids[rank]];
    }
    const double lowest = least[1] > 0 ? least[1] / (least[1] + most[0]) : 0;
    const double highest = least[0] > 0 ? most[1] / (most[1] + least[0]) : 1;
    const double nearest = std::clamp(hits / draws_, lowest, highest);
    if (draws_ * divergence(hits / draws_, nearest) <= kMostSurprise) return std::nullopt;
    return fmt::format("its draws do not fit the distribution: {} of {} fell on {}, and about {:.0f} should", hits,
                       draws_, name, nearest * draws_);
  }

  SampleReference row_;
  std::vector<double> counts_;  ///< By id.
  double draws_ = 0;
  std::int64_t surely_kept_ = 0;
  std::int64_t maybe_kept_ = 0;
};

}  // namespace

std::optional<std::string> misfit(std::span<const double> logits, const Filters& filters, double slack,
                                  std::span<const std::int32_t> draws) {
  return DrawsOfRow(logits, filters, slack).judge(draws);
}

}  // namespace kernelmark::bench
