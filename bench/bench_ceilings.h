#pragma once

#include "bench/harness/any_op.h"

namespace kernelmark::bench {

OpSpec launch_spec();
OpSpec read_spec();
OpSpec write_spec();
OpSpec copy_spec();
OpSpec matmul_spec();

std::vector<OpSpec> ceilings_family();
Ops ceilings_ops();

}  // namespace kernelmark::bench
