// From valid arguments to a launch. It follows from shape, alignment and card alone, so equal calls give equal bits.
#pragma once

#include "kernels/gemm/config.h"

namespace kernelmark::detail {

GemmConfig choose_gemm_config(const GemmArgs& args, const DeviceTraits& device);

DecodeConfig choose_decode_config(const GemmArgs& args, const DeviceTraits& device);

/// For aligned inputs.
GemmConfig choose_hopper_config(const GemmArgs& args, const DeviceTraits& device);

/// Whether every row of x and w starts and ends on a multiple of 16 bytes.
bool inputs_aligned(const GemmArgs& args);

bool output_aligned(const GemmArgs& args);

}  // namespace kernelmark::detail
