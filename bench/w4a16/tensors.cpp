#include "bench/w4a16/tensors.h"

#include <cmath>

#include "bench/bench_gemm.h"
#include "kernels/common/sizes.h"

namespace kernelmark::bench {

Operand W4Tensors::weights(const std::string& name, DType dtype, std::int64_t rows, std::int64_t cols,
                           Values values) const {
  Operand all{name, OperandKind::kWeight, dtype, matrices * rows, cols, values};
  if (matrices_read < matrices) all.touched_elements = all.bytes() / size_of(dtype) / matrices * matrices_read;
  return all;
}

std::vector<Operand> W4Tensors::operands(float size) const {
  const auto words = [&](const std::string& name, std::int64_t rows, std::int64_t codes) {
    return weights(name, DType::kInt32, rows, detail::ceil_div(codes, 8), {.kind = Values::Kind::kBits});
  };
  // Scales lie far enough apart that a kernel which takes its neighbour's is wrong.
  if (shape.format == W4Format::kMxfp4) {
    const float exponent = 127 + std::round(std::log2(size / 6));
    return {words(qweight, shape.n, shape.k),
            weights(scales, DType::kUint8, shape.n, shape.groups(), {exponent - 1.49F, exponent + 1.49F})};
  }
  const Operand steps = weights(scales, shape.dtype, shape.groups(), shape.n, {0.25F * size / 8, 1.75F * size / 8});
  if (has_zeros()) return {words(qweight, shape.k, shape.n), steps, words(qzeros, shape.groups(), shape.n)};
  return {words(qweight, detail::ceil_div(shape.k, 8), 8 * shape.n), steps};
}

W4Checkpoint W4Tensors::checkpoint(const OperandSet& set) const {
  const OperandSet of_op = set.of_op();
  return {.shape = shape,
          .qweight = static_cast<const std::uint32_t*>(of_op[qweight]),
          .qweight_stride = of_op.stride(qweight),
          .scales = of_op[scales],
          .scales_stride = of_op.stride(scales),
          .qzeros = static_cast<const std::uint32_t*>(of_op.find(qzeros)),
          .qzeros_stride = has_zeros() ? of_op.stride(qzeros) : 0};
}

void W4Tensors::add_large_scales(CheckPasses& passes, const Problem& problem) const {
  if (shape.dtype == DType::kFp16) return;
  const Operand& own = problem[scales];
  passes.push_back({"large scales",
                    scales + " times 2^17",
                    {own.dtype == DType::kUint8 ? shifted(own, std::log2(kBeyondFp16)) : scaled(own, kBeyondFp16)}});
}

CheckPasses W4Tensors::product_passes(const Problem& problem) const {
  CheckPasses passes = {heavy_edges(problem["x"])};
  add_beyond_fp16(passes, shape.dtype, {problem["x"]});
  add_large_scales(passes, problem);
  return passes;
}

}  // namespace kernelmark::bench
