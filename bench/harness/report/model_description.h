// What --describe prints: how a model's file was read, to be held against its model card.
#pragma once

#include <ostream>
#include <vector>

#include "bench/harness/plan/benchmark_flags.h"
#include "bench/model/model_reader.h"

namespace kernelmark::bench {

/// For people, or as JSON.
void print_descriptions(std::ostream& out, const std::vector<ModelReading>& readings, OutputFormat format);

}  // namespace kernelmark::bench
