// The GEMM's configs as its users name them.
#pragma once

#include <optional>
#include <vector>

#include "kernelmark/launch_config.h"
#include "kernels/gemm/config.h"

namespace kernelmark::detail {

/// Nothing where no kernel is so named, or where that one cannot serve these arguments on this card.
std::optional<GemmConfig> find_gemm_config(const LaunchConfig& wanted, const GemmProblem& args,
                                           const DeviceTraits& device);

/// As launch_config.h promises.
std::vector<LaunchConfig> list_gemm_configs(const GemmProblem& args, const DeviceTraits& device);

}  // namespace kernelmark::detail
