#pragma once

#include <memory>

#include "bench/harness/op.h"
#include "bench/step/layout.h"

namespace kernelmark::bench {

struct DecodeStepArgs {
  std::shared_ptr<const StepLayout> layout;
  OperandSet set;
};

OpSpec decode_step_spec();

std::vector<OpSpec> step_family();
Ops step_ops();

/// For KERNELMARK_REGISTER.
Op<DecodeStepArgs>& decode_step_op();

}  // namespace kernelmark::bench
