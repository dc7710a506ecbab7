#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/fp8.h"

namespace kernelmark::baselines {

/// Bytes of `options.workspace` that thrust_quantize() needs, whatever the scaling.
std::int64_t thrust_quantize_workspace(std::int64_t rows, std::int64_t cols);

cudaError_t thrust_quantize(const QuantizeArgs& args, Executor executor);

}  // namespace kernelmark::baselines
