#include "baselines/logits/cross_entropy_reference.cuh"
#include "bench/harness/expect.cuh"
#include "bench/logits/checks.h"

namespace kernelmark::bench {

void expect_cross_entropy(const CrossEntropyArgs& a, Checker& check) {
  using Sums = baselines::CrossEntropyReference::Sums;
  const baselines::CrossEntropyReference reference(a);
  const Sums* sums = reduce_rows<Sums>(
      check, a.rows, a.cols,
      [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        return reference.sums(row, first, end);
      },
      [] __host__ __device__(const Sums& some, const Sums& more) { return some.joined(more); });
  check.allow_term_error(reference.term_error());
  expect(check, "loss", 1,
         [=] __host__ __device__(std::int64_t, std::int64_t row) { return reference.loss(row, sums[row]); });
  check.allow_repeated_values();  // In a wide row, the target's gradient is all but -grad_scale.
  expect(check, "logits", a.cols, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    return reference.gradient(row, col, sums[row]);
  });
}

}  // namespace kernelmark::bench
