// Whether a sampler could have chosen one token from one row.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "baselines/logits/filters.cuh"

namespace kernelmark::bench {

/// A row's token, and what it is judged by.
struct Choice {
  baselines::Filters filters;
  double max;
  /// How far an fp32 exponent may be off, for a kernel that scales before it subtracts. Nearer logits count as ties.
  double slack;
  std::int32_t token;
  double exponent;       ///< Of the token's weight.
  double last_exponent;  ///< Of the last weight that top_k keeps.
};

struct Standing {
  double tokens_above;
  double mass_above;
  double mass;  ///< That top_k keeps, with every tie.
};

/// `slack` is the share by which a right sampler's weights and sums may be off.
std::optional<std::string> why_not_kept(const Choice& choice, const Standing& standing, std::int64_t cols,
                                        double slack);

}  // namespace kernelmark::bench
