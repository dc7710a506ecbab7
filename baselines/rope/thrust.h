#pragma once

#include "baselines/common/executor.h"
#include "kernelmark/rope.h"

namespace kernelmark::baselines {

/// A Thrust pass for q and one for k, a pair to a thread, on the GPU or on the host. It is the family's reference.
cudaError_t thrust_rope(const RopeArgs& args, Executor executor);

}  // namespace kernelmark::baselines
