#pragma once

#include "bench/harness/op_spec.h"

namespace kernelmark::bench {

OpSpec launch_spec();
OpSpec read_spec();
OpSpec write_spec();
OpSpec copy_spec();
OpSpec matmul_spec();

std::vector<OpSpec> ceilings_family();

}  // namespace kernelmark::bench
