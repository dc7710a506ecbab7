#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "baselines/logits/filters.cuh"

namespace kernelmark::bench {

/// Why no right sampler would have given `draws` from this row, if none would. A right one may keep any of the tokens
/// that tie at a cut, and may misplace top_p and min_p by a share of `slack`. It is accused less than once in 10^9.
std::optional<std::string> misfit(std::span<const double> logits, const baselines::Filters& filters, double slack,
                                  std::span<const std::int32_t> draws);

}  // namespace kernelmark::bench
