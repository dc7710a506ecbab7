#pragma once

#include "bench/harness/op.h"
#include "bench/w4a16/tensors.h"

namespace kernelmark::bench {

/// `w` is the implementation's own operand "qweight", if it has one: see Operand::repack.
struct W4a16Args : GemmW4a16Args {
  W4Checkpoint checkpoint;
};

W4Tensors w4_tensors(const Case& c);

OpSpec gemm_w4a16_spec();

std::vector<OpSpec> w4a16_family();
Ops w4a16_ops();

/// For KERNELMARK_REGISTER.
Op<W4a16Args>& gemm_w4a16_op();

}  // namespace kernelmark::bench
