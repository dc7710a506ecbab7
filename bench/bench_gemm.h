#pragma once

#include "bench/harness/op.h"
#include "bench/model/layers.h"
#include "kernelmark/gemm.h"

namespace kernelmark::bench {

LayerShape projection_shape(const Model& model, const Projection& projection, std::int64_t tokens);
std::vector<LayerShape> projection_shapes(const Model& model, std::int64_t tokens);

/// The same, with the calls of the layers that have them quantized. The router and lm_head usually have none.
std::vector<LayerShape> quantized_projection_shapes(const Model& model, std::int64_t tokens);

/// Of a case with the axes m, n and k.
Problem product_problem(const Case& c);

/// On which a GEMM that drops either end of k is wrong.
CheckPass heavy_edges(const Operand& x);

/// For any op that sums x times w along an axis k.
CheckPasses product_passes(const Case& c, const Problem& problem);

/// The same where x is e4m3, with an x_scale.
CheckPasses fp8_product_passes(const Case& c, const Problem& problem);

OpSpec gemm_spec();

std::vector<OpSpec> gemm_family();
Ops gemm_ops();

/// For KERNELMARK_REGISTER.
Op<GemmArgs>& gemm_op();

}  // namespace kernelmark::bench
