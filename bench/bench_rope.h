#pragma once

#include "bench/harness/op.h"
#include "kernelmark/rope.h"

namespace kernelmark::bench {

/// Row p holds cos(p / theta^(2i / cols)) for each i, then the sines.
Generator rope_table(double theta, std::int64_t cols);

/// The operand that receives "q" or "k".
inline std::string rope_output(const std::string& tensor, bool in_place) { return in_place ? tensor : tensor + "_out"; }

OpSpec rope_spec();

std::vector<OpSpec> rope_family();
Ops rope_ops();

/// For KERNELMARK_REGISTER.
Op<RopeArgs>& rope_op();

}  // namespace kernelmark::bench
