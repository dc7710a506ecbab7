// thrust::reduce_by_key allocates and synchronises, so it cannot be captured in a graph. These reductions take two
// passes instead, of about the root of the length each.
#pragma once

#include <cmath>
#include <cstdint>

#include "baselines/common/for_each.cuh"

namespace kernelmark::baselines {

inline std::int64_t parts_of(std::int64_t length) { return static_cast<std::int64_t>(std::ceil(std::sqrt(length))); }

/// Floats of scratch memory for reduce_lines().
inline std::int64_t reduction_scratch(std::int64_t lines, std::int64_t length) { return lines * parts_of(length); }

/// Which way the lines run in memory. Neighbouring threads should read neighbouring elements.
enum class Lines { kRows, kColumns };

struct Sum {
  static constexpr float kNothing = 0;
  __host__ __device__ float operator()(float a, float b) const { return a + b; }
};

struct Max {
  static constexpr float kNothing = -INFINITY;
  __host__ __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

namespace reduction {

struct Shape {
  Lines kind;
  std::int64_t lines;
  std::int64_t length;
  std::int64_t parts;
  float* scratch;
};

template <class Combine, class Term>
struct FirstPass {
  Shape shape;
  Term term;

  __host__ __device__ void operator()(std::int64_t i) const {
    const bool rows = shape.kind == Lines::kRows;
    const std::int64_t line = rows ? i / shape.parts : i % shape.lines;
    float result = Combine::kNothing;
    for (std::int64_t at = rows ? i % shape.parts : i / shape.lines; at < shape.length; at += shape.parts)
      result = Combine{}(result, term(line, at));
    shape.scratch[i] = result;
  }
};

template <class Combine, class Finish>
struct SecondPass {
  Shape shape;
  Finish finish;

  __host__ __device__ void operator()(std::int64_t line) const {
    const bool rows = shape.kind == Lines::kRows;
    float result = Combine::kNothing;
    for (std::int64_t part = 0; part < shape.parts; ++part)
      result = Combine{}(result, shape.scratch[rows ? line * shape.parts + part : part * shape.lines + line]);
    finish(line, result);
  }
};

}  // namespace reduction

/// Calls finish(line, term(line, 0) combined with ... term(line, length - 1)) for each line.
template <class Combine, class Term, class Finish>
void reduce_lines(Executor executor, Lines kind, std::int64_t lines, std::int64_t length, float* scratch,
                  const Term& term, const Finish& finish) {
  const reduction::Shape shape{kind, lines, length, parts_of(length), scratch};
  for_each_index(executor, lines * shape.parts, reduction::FirstPass<Combine, Term>{shape, term});
  for_each_index(executor, lines, reduction::SecondPass<Combine, Finish>{shape, finish});
}

}  // namespace kernelmark::baselines
