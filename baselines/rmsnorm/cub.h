// The kernel that most people write first, and that many engines ship: a block per row, a CUB reduction, and a second
// read of the row. It is the reference of the rmsnorm family.
#pragma once

#include "kernelmark/rmsnorm.h"

namespace kernelmark::baselines {

cudaError_t cub_rmsnorm(const RmsNormArgs& args, cudaStream_t stream);

cudaError_t cub_add_rmsnorm(const AddRmsNormArgs& args, cudaStream_t stream);

}  // namespace kernelmark::baselines
