#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/moe.h"

namespace kernelmark::baselines {

/// Unfused: scores, group scores, and then a thread for each token.
cudaError_t thrust_moe_route(const MoeRouteArgs& args, Executor executor);

std::int64_t thrust_moe_route_workspace(const MoeRouteArgs& args);

}  // namespace kernelmark::baselines
