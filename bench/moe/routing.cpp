#include "bench/moe/routing.h"

#include <algorithm>
#include <cmath>

#include "bench/harness/random.h"
#include "kernels/common/sizes.h"

namespace kernelmark::bench {
namespace {

using kernelmark::detail::ceil_div;

/// Gives each of `rows` to a random one of `counts` that is still below `most`.
void deal(std::uint64_t key, std::int64_t rows, std::vector<std::int64_t*> counts, std::int64_t most) {
  for (std::int64_t row = 0; row < rows;) {
    std::int64_t*& count = counts[random_bits(key, row) % counts.size()];
    if (*count < most) {
      ++*count;
      ++row;
    } else {
      count = counts.back();
      counts.pop_back();
    }
  }
}

}  // namespace

RoutingLoad::RoutingLoad(const Case& c)
    : tokens_(c.size("tokens")),
      experts_(c.size("experts")),
      top_(c.size("top")),
      local_experts_(std::max<std::int64_t>(experts_ / c.size_or("ep", 1), 1)),
      rows_(std::max<std::int64_t>((2 * tokens_ * top_ * local_experts_ / experts_ + 1) / 2, 1)),
      hot_rows_((rows_ * c.size_or("skew", 0) + 50) / 100),
      hot_experts_(ceil_div(hot_rows_, tokens_)) {
  // The hot experts also take what the others have no room for.
  const std::int64_t others = local_experts_ - hot_experts_;
  hot_rows_ = std::max(hot_rows_, rows_ - others * tokens_);
  const std::int64_t cold_rows = rows_ - hot_rows_;
  const double chance =
      static_cast<double>(cold_rows) / static_cast<double>(std::max<std::int64_t>(others * tokens_, 1));
  const std::int64_t usual = std::llround(static_cast<double>(others) * (1 - std::pow(1 - chance, tokens_)));
  cold_experts_ = std::clamp(usual, ceil_div(cold_rows, tokens_), std::min(cold_rows, others));
}

std::vector<std::int64_t> RoutingLoad::draw_counts(std::uint64_t key) const {
  std::vector<std::int64_t> counts(experts_);
  std::vector<std::int64_t*> cold;
  for (std::int64_t i = 0; i < active_experts(); ++i) {
    std::int64_t& count = counts[first_expert() + shuffled_index(key, i, local_experts_)];
    count = i < hot_experts_ ? (hot_rows_ + i) / hot_experts_ : 1;
    if (i >= hot_experts_) cold.push_back(&count);
  }
  deal(key + 1, rows_ - hot_rows_ - cold_experts_, cold, tokens_);

  std::vector<std::int64_t*> remote;
  remote.reserve(first_expert());
  for (std::int64_t expert = 0; expert < first_expert(); ++expert) remote.push_back(&counts[expert]);
  deal(key + 2, tokens_ * top_ - rows_, remote, tokens_);
  return counts;
}

Generator RoutingLoad::ids() const {
  const auto fill = [*this](std::uint64_t key, std::span<float> ids) {
    // The experts' rows go round the tokens, so no expert meets a token twice.
    const std::vector<std::int64_t> counts = draw_counts(key);
    std::int64_t place = 0;
    for (std::int64_t i = 0; i < experts_; ++i) {
      const std::uint64_t expert = shuffled_index(key + 3, i, experts_);
      for (std::int64_t row = 0; row < counts[expert]; ++row, ++place) {
        const std::uint64_t token = shuffled_index(key + 4, place % tokens_, tokens_);
        ids[token * top_ + shuffled_index(random_bits(key, token), place / tokens_, top_)] = static_cast<float>(expert);
      }
    }
  };
  return {"routing", {{"rows", rows_}, {"active_experts", active_experts()}}, fill};
}

Generator RoutingLoad::counts() const {
  const auto fill = [*this](std::uint64_t key, std::span<float> out) {
    const std::vector<std::int64_t> counts = draw_counts(key);
    std::transform(counts.begin() + first_expert(), counts.end(), out.begin(),
                   [](std::int64_t count) { return static_cast<float>(count); });
  };
  return {"counts", {{"rows", rows_}, {"active_experts", active_experts()}}, fill};
}

}  // namespace kernelmark::bench
