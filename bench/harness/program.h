#pragma once

#include "bench/harness/any_op.h"

namespace kernelmark::bench {

enum ExitCode : int {
  kAllRight = 0,
  kFailed = 1,  ///< A wrong result, a CUDA error, or output that could not be written.
  kBadInput = 2,
  kNoGpu = 3,
};

/// A family's whole main().
int run_program(int argc, char** argv, const Ops& ops);

}  // namespace kernelmark::bench
