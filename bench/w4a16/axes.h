// The axes that the ops with 4-bit weights have in common.
#pragma once

#include <array>
#include <cstdint>

#include "bench/harness/op_spec.h"
#include "kernelmark/moe.h"

namespace kernelmark::bench {

/// Among the words of the axis `weights`.
inline constexpr std::array kW4Layouts = {"gptq", "awq", "mxfp4"};

Axis group_axis();

WeightFormat weight_format(const Case& c);

/// Whether a kernel may round each weight to the dtype.
inline bool rounds_weights(WeightFormat format) {
  return format == WeightFormat::kGptq || format == WeightFormat::kAwq;
}

std::int64_t group_of(const Case& c);

/// Gives a case whose `weights` are its model's own the model's group, unless it names one. A group of a whole row is
/// `longest_k`.
void take_group_from_model(Case& c, std::int64_t longest_k);

/// Why the case's format cannot hold a matrix whose sizes these axes give.
Refusal does_not_fit_4_bits(const Case& c, const char* n_axis, const char* k_axis);

}  // namespace kernelmark::bench
