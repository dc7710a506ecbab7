// Nothing fused: one Thrust pass per step of the formula, on the GPU or on the host.
#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/rmsnorm.h"

namespace kernelmark::baselines {

/// The workspace that the next two need.
std::int64_t thrust_rmsnorm_workspace(std::int64_t rows, std::int64_t cols);

cudaError_t thrust_rmsnorm(const RmsNormArgs& args, Executor executor);

cudaError_t thrust_add_rmsnorm(const AddRmsNormArgs& args, Executor executor);

std::int64_t thrust_rmsnorm_bwd_workspace(std::int64_t rows, std::int64_t cols);

cudaError_t thrust_rmsnorm_bwd(const RmsNormBwdArgs& args, Executor executor);

}  // namespace kernelmark::baselines
