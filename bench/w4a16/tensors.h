#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bench/harness/check_pass.h"
#include "kernelmark/w4a16.h"

namespace kernelmark::bench {

/// A checkpoint's tensors of 4-bit weights, as an op's operands. GPTQ is symmetric there, and so has no zeros.
struct W4Tensors {
  W4Shape shape;
  std::string qweight = "qweight";
  std::string scales = "scales";
  std::string qzeros = "qzeros";
  std::int64_t matrices = 1;  ///< One after another in each tensor.
  std::int64_t matrices_read = 1;

  /// Of experts, whose operands are named as in any other format.
  static W4Tensors of_experts(const W4Shape& shape, const std::string& name) {
    return {shape, name, name + "_scale", name + "_zeros"};
  }

  [[nodiscard]] bool has_zeros() const { return shape.format == W4Format::kAwq; }

  /// `rows` and `cols` are of one matrix.
  [[nodiscard]] Operand weights(const std::string& name, DType dtype, std::int64_t rows, std::int64_t cols,
                                Values values = {}) const;

  /// Random codes and zeros, and scales that make weights of up to about `size`.
  [[nodiscard]] std::vector<Operand> operands(float size = 1) const;

  /// Of the first matrix, whichever operands the set's implementation has replaced.
  [[nodiscard]] W4Checkpoint checkpoint(const OperandSet& set) const;

  /// Adds a pass with scales times 2^17, unless the dtype is fp16.
  void add_large_scales(CheckPasses& passes, const Problem& problem) const;

  /// Of a GEMM of these with the operand "x".
  [[nodiscard]] CheckPasses product_passes(const Problem& problem) const;
};

}  // namespace kernelmark::bench
