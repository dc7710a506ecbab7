// What the FP8 ops have in common.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "bench/fp8/format_error.h"
#include "bench/harness/any_op.h"
#include "kernelmark/fp8.h"

namespace kernelmark::bench {

/// Of each sum's terms. FP8 tensor cores keep about 14 bits of what they add between two promotions to fp32.
inline constexpr double kFp8TermError = 0x1p-11;

inline Axis scaling_axis() {
  return {.name = "scaling", .words = {"tensor", "row", "block"}, .sweep = {0, 1, 2}, .help = "For FP8 ops"};
}

inline Scaling scaling_of(const Case& c) {
  const std::string& word = c.word("scaling");
  return word == "tensor" ? Scaling::kTensor : word == "row" ? Scaling::kRow : Scaling::kBlock;
}

/// The scales of a matrix of activations.
inline Operand activation_scales(std::string name, OperandKind kind, Scaling scaling, std::int64_t rows,
                                 std::int64_t cols, Values values = {}) {
  return {.name = std::move(name),
          .kind = kind,
          .dtype = DType::kFp32,
          .rows = scaling == Scaling::kBlock ? scale_blocks(cols) : 1,
          .cols = scaling == Scaling::kTensor ? 1 : rows,
          .values = values};
}

}  // namespace kernelmark::bench
