// From valid arguments to a launch. It follows from shape, alignment and card alone, so equal calls give equal bits.
#pragma once

#include <vector>

#include "kernels/gemm/config.h"

namespace kernelmark::detail {

GemmConfig choose_gemm_config(const GemmProblem& args, const DeviceTraits& device);

DecodeConfig choose_decode_config(const GemmProblem& args, const DeviceTraits& device);

/// Whether a GEMM of more than 16 tokens is so small that it ends about as soon as the TMA would have started.
bool is_small_for_decode(const GemmProblem& args, const DeviceTraits& device);

/// For aligned inputs.
GemmConfig choose_hopper_config(const GemmProblem& args, const DeviceTraits& device);

// What a tuner may try instead of those two.
std::vector<DecodeConfig> decode_candidates(const GemmProblem& args, const DeviceTraits& device);
std::vector<GemmConfig> hopper_candidates(const GemmProblem& args, const DeviceTraits& device);

/// Whether every row of x and w starts and ends on a multiple of 16 bytes.
bool inputs_aligned(const GemmProblem& args);

bool output_aligned(const GemmProblem& args);

}  // namespace kernelmark::detail
