#pragma once

#include "bench/harness/op.h"
#include "bench/w4a16/tensors.h"
#include "kernelmark/moe.h"

namespace kernelmark::bench {

Axis weights_axis();
Axis ep_axis();

/// A case's arguments without any pointer or stride.
MoeArgs moe_sizes(const Case& c);
GroupedGemmArgs grouped_gemm_sizes(const Case& c);
MoeRouteArgs moe_route_sizes(const Case& c);

/// Of a case with 4-bit weights: those called `name`, of which each expert has [n, k].
W4Tensors expert_tensors(const Case& c, const std::string& name, std::int64_t n, std::int64_t k);

OpSpec moe_spec();
OpSpec grouped_gemm_spec();
OpSpec moe_route_spec();

std::vector<OpSpec> moe_family();
Ops moe_ops();

/// For KERNELMARK_REGISTER.
Op<MoeArgs>& moe_op();
Op<GroupedGemmArgs>& grouped_gemm_op();
Op<MoeRouteArgs>& moe_route_op();

}  // namespace kernelmark::bench
