#pragma once

#include "bench/harness/op.h"
#include "kernelmark/rope.h"

namespace kernelmark::bench {

/// Row p holds cos(p / theta^(2i / cols)) for each i, then the sines.
Generator rope_table(double theta, std::int64_t cols);

/// Such a table as an operand, of which `tokens` look up a row each. `model` may be null.
Operand rope_angles(std::string name, const Model* model, std::int64_t positions, std::int64_t cols,
                    std::int64_t tokens);

/// The operand that receives "q" or "k".
inline std::string rope_output(const std::string& tensor, bool in_place) { return in_place ? tensor : tensor + "_out"; }

OpSpec rope_spec();

std::vector<OpSpec> rope_family();
Ops rope_ops();

/// For KERNELMARK_REGISTER.
Op<RopeArgs>& rope_op();

}  // namespace kernelmark::bench
