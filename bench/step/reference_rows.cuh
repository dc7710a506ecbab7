// A decode step's activations in float64, and the ops on them that every kind of layer has.
#pragma once

#include <cstdint>

#include "baselines/moe/reference.cuh"
#include "bench/harness/expect.cuh"
#include "bench/step/layout.h"

namespace kernelmark::bench::step_reference {

/// A row for each sequence.
struct Rows {
  double* data;
  std::int64_t stride;

  __host__ __device__ double* operator[](std::int64_t sequence) const { return data + sequence * stride; }
  [[nodiscard]] Rows from(std::int64_t col) const { return {data + col, stride}; }
};

struct Step {
  const StepLayout& layout;
  const OperandSet& set;  ///< Of the op, as before the launch.
  Checker& check;

  [[nodiscard]] Rows rows(std::int64_t cols) const { return {check.scratch<double>(layout.batch * cols), cols}; }

  [[nodiscard]] baselines::MatrixView view(const LayerPart& part, std::int64_t stride = 0) const {
    return {part ? set.operand(part.operand).dtype : layout.dtype, part.in(set), stride};
  }
};

template <class Formula>
struct OfSequenceAndColumn {
  Formula formula;
  std::int64_t cols;

  __host__ __device__ double operator()(std::int64_t i) const { return formula(i / cols, i % cols); }
};

/// Sets dense rows to formula(sequence, col), which may read its own element.
template <class Formula>
Rows assign(const Step& s, Rows y, const Formula& formula) {
  tabulate_into(s.check, y.data, s.layout.batch * y.stride, OfSequenceAndColumn<Formula>{formula, y.stride});
  return y;
}

template <class Formula>
Rows compute(const Step& s, std::int64_t cols, const Formula& formula) {
  return assign(s, s.rows(cols), formula);
}

__host__ __device__ inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/// Of each head.
inline Rows sums_of_squares(const Step& s, Rows x, std::int64_t heads, std::int64_t dim) {
  return compute(s, heads, [=] __host__ __device__(std::int64_t b, std::int64_t head) {
    double sum = 0;
    for (std::int64_t i = head * dim; i < (head + 1) * dim; ++i) sum += x[b][i] * x[b][i];
    return sum;
  });
}

/// RMSNorm of each head, if there is a weight.
inline Rows normalize(const Step& s, Rows x, const LayerPart& weight, std::int64_t dim, std::int64_t heads = 1) {
  if (!weight) return x;
  const Rows squares = sums_of_squares(s, x, heads, dim);
  const baselines::MatrixView w = s.view(weight);
  const double eps = s.layout.model.norm_eps;
  return compute(s, heads * dim, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    return x[b][col] / sqrt(squares[b][col / dim] / static_cast<double>(dim) + eps) * w(0, col % dim);
  });
}

inline baselines::ExpertReference weights_of(const Step& s, const StepMatrix& m) {
  const DType dtype = s.layout.dtype;
  if (is_4_bits(m.format)) {
    const W4Tensors tensors = m.tensors(dtype);
    const baselines::W4View own(tensors.checkpoint(s.set), m.part.index * tensors.matrices);
    return {dtype, m.format, m.in(s.set), m.n, m.k, own.checkpoint()};
  }
  const baselines::ExpertReference w(dtype, m.format, m.in(s.set), m.n, m.k);
  return m.experts > 0 ? w : w.scaled_as(baselines::ScaleLayout::of_weights(m.scaling, m.k));
}

/// With several heads, each has its own rows of `m` and its own columns of x.
inline Rows project(const Step& s, const StepMatrix& m, Rows x, std::int64_t heads = 1) {
  const baselines::ExpertReference w = weights_of(s, m);
  const std::int64_t n = m.n / heads;
  const std::int64_t k = m.k;
  return compute(s, m.n, [=] __host__ __device__(std::int64_t b, std::int64_t col) {
    return w.dot(x[b] + col / n * k, 0, col).value;
  });
}

}  // namespace kernelmark::bench::step_reference
