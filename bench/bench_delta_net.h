#pragma once

#include "bench/harness/op.h"
#include "kernelmark/delta_net.h"

namespace kernelmark::bench {

OpSpec causal_conv1d_decode_spec();
OpSpec gated_delta_decode_spec();
OpSpec gated_norm_spec();

std::vector<OpSpec> delta_net_family();
Ops delta_net_ops();

/// For KERNELMARK_REGISTER.
Op<CausalConv1dArgs>& causal_conv1d_decode_op();
Op<GatedDeltaArgs>& gated_delta_decode_op();
Op<GatedNormArgs>& gated_norm_op();

}  // namespace kernelmark::bench
