#pragma once

#include "baselines/common/executor.h"
#include "kernelmark/swiglu.h"

namespace kernelmark::baselines {

/// One Thrust pass, an element to a thread, on the GPU or on the host. It is the family's reference.
cudaError_t thrust_swiglu(const SwigluArgs& args, Executor executor);

}  // namespace kernelmark::baselines
