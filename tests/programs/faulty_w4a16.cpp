// A user's kernel with a layout of its own, and planted faults in its repacking, on the host.
#include <utility>
#include <vector>

#include "baselines/matmul/matmul.h"
#include "baselines/w4a16/host.h"
#include "baselines/w4a16/reference.cuh"
#include "bench/bench_w4a16.h"

namespace kernelmark::bench {
namespace {

using baselines::W4View;
using Weight = float (*)(const W4View& w, std::int64_t n, std::int64_t k);

Implementation<W4a16Args> unpacking(std::string name, Weight weight) {
  const auto own_operands = [weight](const Case& c) {
    const W4Tensors tensors = w4_tensors(c);
    const W4Shape s = tensors.shape;
    Operand own = tensors.weights("qweight", s.dtype, s.n, s.k);
    own.repack = [=](const OperandSet& set, void* out, baselines::Executor /*host*/) {
      const W4View w(tensors.checkpoint(set));
      for (std::int64_t i = 0; i < s.n * s.k; ++i) baselines::store(s.dtype, out, i, weight(w, i / s.k, i % s.k));
    };
    return std::vector{own};
  };
  return {.name = std::move(name),
          .run_on_host = [](const W4a16Args& args) { baselines::matmul_on_host(baselines::as_16_bit_gemm(args)); },
          .own_operands = own_operands};
}

float right(const W4View& w, std::int64_t n, std::int64_t k) { return w.level(n, k) * w.scale(n, k); }

float swaps_nibbles(const W4View& w, std::int64_t n, std::int64_t k) {
  const bool along_n = w.checkpoint().shape.format == W4Format::kAwq;
  return (along_n ? w.level(n ^ 1, k) : w.level(n, k ^ 1)) * w.scale(n, k);
}

float one_wrong_scale(const W4View& w, std::int64_t n, std::int64_t k) {
  const std::int64_t group = w.checkpoint().shape.group;
  return w.level(n, k) * w.scale(n, k < group ? k + group : k);
}

}  // namespace
}  // namespace kernelmark::bench

using namespace kernelmark::bench;

KERNELMARK_REGISTER(gemm_w4a16_op(), unpacking("right", right));
KERNELMARK_REGISTER(gemm_w4a16_op(), unpacking("swaps_nibbles", swaps_nibbles));
KERNELMARK_REGISTER(gemm_w4a16_op(), unpacking("one_wrong_scale", one_wrong_scale));
