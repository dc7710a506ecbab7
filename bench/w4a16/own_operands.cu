#include "bench/w4a16/own_operands.h"

#include "baselines/common/for_each.cuh"
#include "baselines/w4a16/reference.cuh"
#include "bench/harness/device/cuda_check.h"

namespace kernelmark::bench {
namespace {

using baselines::Executor;
using baselines::W4View;

/// `whole` holds all that the tensors do, so the other two are replaced by nothing.
std::vector<Operand> in_place_of(const W4Tensors& t, Operand whole, Repack repack) {
  std::vector<Operand> operands = t.operands();
  for (Operand& each : operands) {
    each = t.weights(each.name, each.dtype, 0, 0);
    each.repack = [](const OperandSet&, void*, Executor) {};
  }
  operands.front() = std::move(whole);
  operands.front().repack = std::move(repack);
  return operands;
}

void dequantize(const W4Checkpoint& first, std::int64_t matrices, void* out, Executor executor) {
  const W4Shape s = first.shape;
  baselines::for_each_element(executor, matrices * s.n, s.k / 8,
                              [=] __host__ __device__(std::int64_t row, std::int64_t word) {
                                const W4View w(first, row / s.n);
                                const float scale = w.scale(row % s.n, 8 * word);
                                for (std::int64_t k = 8 * word; k < 8 * word + 8; ++k)
                                  baselines::store(s.dtype, out, row * s.k + k, w.level(row % s.n, k) * scale);
                              });
}

}  // namespace

std::vector<Operand> repacked(const W4Tensors& t) {
  const auto bytes = static_cast<std::int64_t>(packed_w4_bytes(t.shape));
  return in_place_of(
      t, t.weights(t.qweight, DType::kUint8, 1, bytes), [=](const OperandSet& set, void* out, Executor executor) {
        for (std::int64_t i = 0; i < t.matrices; ++i) {
          KERNELMARK_CUDA(repack_w4(
              {W4View(t.checkpoint(set), i).checkpoint(), static_cast<std::byte*>(out) + i * bytes}, executor.stream));
        }
      });
}

std::vector<Operand> dequantized(const W4Tensors& t) {
  return in_place_of(t, t.weights(t.qweight, t.shape.dtype, t.shape.n, t.shape.k),
                     [=](const OperandSet& set, void* out, Executor executor) {
                       dequantize(t.checkpoint(set), t.matrices, out, executor);
                     });
}

}  // namespace kernelmark::bench
