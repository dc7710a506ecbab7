// A case as --plan describes it in JSON, which is also how cases pass to and from Python.
#pragma once

#include "bench/harness/op_spec.h"
#include "bench/harness/report/format.h"

namespace kernelmark::bench {

/// By name: numbers, or words. A token count comes first.
Json describe_axes(const Case& c);

Json describe_case(const OpSpec& op, const Case& c);

/// It has no model: what the model gave it is in read_problem().
Case read_case(const OpSpec& op, const Json& described);

/// Of the keys "operands", "flops" and "parameters".
Problem read_problem(const Json& described);

}  // namespace kernelmark::bench
