// How a family states its float64 reference. The formulas are __host__ __device__ lambdas, and run where the case does.
#pragma once

#include <cstdint>
#include <string_view>

#include "bench/harness/device/cuda_check.h"
#include "bench/harness/measure/checker.h"

namespace kernelmark::bench {
namespace detail {

template <class Entry, class Formula>
__global__ void fill_table(Entry* table, std::int64_t count, const Formula formula) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) table[i] = formula(i);
}

/// Not through Thrust, whose headers would triple the time that a family takes to compile.
template <class Entry, class Formula>
void fill(Executor executor, Entry* table, std::int64_t count, const Formula& formula) {
  if (!executor.on_gpu) {
    for (std::int64_t i = 0; i < count; ++i) table[i] = formula(i);
  } else if (count > 0) {
    constexpr int kThreads = 64;  // An entry may be a long loop, so a few must spread over many SMs.
    fill_table<<<(count + kThreads - 1) / kThreads, kThreads, 0, executor.stream>>>(table, count, formula);
    KERNELMARK_CUDA(cudaGetLastError());
  }
}

template <class Formula>
struct ByRowAndColumn {
  Formula formula;
  std::int64_t first;
  std::int64_t cols;

  __host__ __device__ Expected operator()(std::int64_t i) const {
    return formula((first + i) / cols, (first + i) % cols);
  }
};

inline constexpr std::int64_t kRowPiece = 512;

template <class Part>
struct PieceOfRow {
  Part part;
  std::int64_t rows;
  std::int64_t cols;

  __host__ __device__ auto operator()(std::int64_t i) const {
    const std::int64_t first = i / rows * kRowPiece;
    return part(i % rows, first, first + kRowPiece < cols ? first + kRowPiece : cols);
  }
};

template <class Entry, class Join>
struct JoinedPieces {
  const Entry* parts;
  std::int64_t rows;
  std::int64_t pieces;
  Join join;

  __host__ __device__ Entry operator()(std::int64_t row) const {
    Entry whole = parts[row];
    for (std::int64_t i = 1; i < pieces; ++i) whole = join(whole, parts[i * rows + row]);
    return whole;
  }
};

template <class Formula>
Checker::Evaluate evaluating(Executor executor, const Formula& formula) {
  return [executor, formula](Expected* out, std::int64_t first, std::int64_t count, std::int64_t cols) {
    fill(executor, out, count, ByRowAndColumn<Formula>{formula, first, cols});
  };
}

}  // namespace detail

/// Multiplications that a reference can afford in float64. Beyond them it samples, and takes the rest from fp32.
inline double float64_budget(const Checker& check) {
  return check.executor().on_gpu ? (check.is_untimed_pass() ? 0x1p26 : 0x1p30) : 0x1p22;
}

/// formula(0), ..., formula(count - 1), for what many elements share, such as a row's norm.
template <class Entry = double, class Formula>
const Entry* tabulate(Checker& check, std::int64_t count, const Formula& formula) {
  auto* const table = check.scratch<Entry>(count);
  detail::fill(check.executor(), table, count, formula);
  return table;
}

/// The same, into a table that is there already.
template <class Entry, class Formula>
void tabulate_into(Checker& check, Entry* table, std::int64_t count, const Formula& formula) {
  detail::fill(check.executor(), table, count, formula);
}

struct Sum {
  constexpr double operator()(double a, double b) const { return a + b; }
  constexpr Expected operator()(Expected a, Expected b) const { return {a.value + b.value, a.terms + b.terms}; }
};

struct Larger {
  __host__ __device__ double operator()(double a, double b) const { return fmax(a, b); }
};

/// The same for a reduction of each row, which one thread would take too long over: `part(row, first_col, end)` of
/// pieces of the row, joined.
template <class Entry = double, class Part, class Join = Sum>
const Entry* reduce_rows(Checker& check, std::int64_t rows, std::int64_t cols, const Part& part, Join join = {}) {
  const std::int64_t pieces = (cols + detail::kRowPiece - 1) / detail::kRowPiece;
  const Entry* parts = tabulate<Entry>(check, rows * pieces, detail::PieceOfRow<Part>{part, rows, cols});
  return pieces == 1 ? parts
                     : tabulate<Entry>(check, rows, detail::JoinedPieces<Entry, Join>{parts, rows, pieces, join});
}

/// Every element of `output` must be near formula(row, col), an Expected. `depth` is the number of terms in the longest
/// sum behind one element.
template <class Formula>
void expect(Checker& check, std::string_view output, std::int64_t depth, const Formula& formula) {
  check.compare_output(output, depth, detail::evaluating(check.executor(), formula));
}

/// Every element must have the very bits of that value.
template <class Formula>
void expect_exactly(Checker& check, std::string_view output, const Formula& formula) {
  check.compare_output_exactly(output, detail::evaluating(check.executor(), formula));
}

}  // namespace kernelmark::bench
