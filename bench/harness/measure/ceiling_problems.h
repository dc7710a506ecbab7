// The two problems that bound all others. The floor and bench_ceilings both run them.
#pragma once

#include <cstdint>

#include "baselines/matmul/matmul.h"
#include "baselines/stream/stream.h"
#include "bench/harness/problem.h"

namespace kernelmark::bench {

/// Bytes by kind of operand, each a multiple of kStreamGranule.
struct Traffic {
  std::int64_t input = 0;
  std::int64_t weight = 0;
  std::int64_t output = 0;
  std::int64_t in_out = 0;

  auto operator<=>(const Traffic&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

/// Its operands are "input", "weight", "output" and "in_out", where they have bytes.
Problem stream_problem(const Traffic& traffic, DType dtype);

baselines::StreamArgs stream_args(const OperandSet& set);

/// FP8 factors give a bf16 product.
Problem matmul_problem(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype);

GemmArgs matmul_args(const OperandSet& set);

}  // namespace kernelmark::bench
