#include "bench/logits/choice.h"

#include <fmt/format.h>

#include <cmath>

namespace kernelmark::bench {

std::optional<std::string> why_not_kept(const Choice& choice, const Standing& standing, std::int64_t cols,
                                        double slack) {
  const baselines::Filters& filters = choice.filters;
  const double weight = std::exp(choice.exponent);
  if (choice.token < 0 || choice.token >= cols) return "is outside the vocabulary";
  if (std::isnan(weight) || weight < 0x1p-150) return "has no probability";
  if (standing.tokens_above >= static_cast<double>(filters.top_k))
    return fmt::format("has {} or more above it, where only {} are kept", standing.tokens_above, filters.top_k);
  if (standing.mass_above >= (filters.top_p + slack) * standing.mass)
    return fmt::format("has {:.5g} of the probability above it, where top_p is {:.5g}",
                       standing.mass_above / standing.mass, filters.top_p);
  if (weight < filters.min_p * (1 - slack))
    return fmt::format("is {:.5g} times as likely as the best, where min_p is {:.5g}", weight, filters.min_p);
  return std::nullopt;
}

}  // namespace kernelmark::bench
