#include "bench/w4a16/check.h"

#include "baselines/w4a16/reference.cuh"
#include "bench/harness/random.h"
#include "bench/quantized_product.cuh"

namespace kernelmark::bench {
namespace {

/// The harness draws codes, and not the weights that they were rounded from. These lie evenly round them.
struct UnroundedWeights {
  static constexpr std::uint64_t kKey = UINT64_MAX;  // No operand has this seed.

  baselines::W4View w;

  __host__ __device__ __attribute__((noinline)) double operator()(std::int64_t n, std::int64_t k) const {
    return w.unrounded(n, k, random_unit(random_bits(kKey, n), k));
  }
};

}  // namespace

void expect_gemm_w4a16(const W4a16Args& a, Checker& check) {
  const W4Shape& s = a.shape;
  const baselines::MatrixView x{s.dtype, a.x, a.x_stride};
  const baselines::W4View w(a.checkpoint);
  if (s.format != W4Format::kMxfp4) check.allow_term_error(unit_roundoff(s.dtype));
  expect_quantized_product(x, w, a.m, s.n, s.k, check);
  if (check.is_untimed_pass()) return;
  report_format_error(baselines::ProductReference(x, w, s.k), baselines::ProductReference(x, UnroundedWeights{w}, s.k),
                      a.m, s.n, check);
}

}  // namespace kernelmark::bench
