// The launches of a MoE layer beside its grouped GEMMs. Each takes valid arguments, and `options.pdl` only on Hopper.
#pragma once

#include "kernels/common/device_traits.h"
#include "kernels/moe/workspace.h"

namespace kernelmark::detail {

cudaError_t launch_moe_prepare(const MoeArgs& args, const MoeWorkspace& workspace, const DeviceTraits& device,
                               cudaStream_t stream);

cudaError_t launch_moe_combine(const MoeArgs& args, const MoeWorkspace& workspace, const DeviceTraits& device,
                               cudaStream_t stream);

/// The whole layer.
cudaError_t launch_moe_decode(const MoeArgs& args, const MoeWorkspace& workspace, const DeviceTraits& device,
                              cudaStream_t stream);

}  // namespace kernelmark::detail
