#pragma once

#include "bench/harness/plan/flags.h"
#include "bench/harness/plan/suite.h"

namespace kernelmark::bench {

/// Throws an InputError if a file that the run writes is one that it reads, or that it writes in another format too,
/// by whatever name or link.
void refuse_shared_files(const Flags& flags, const Suite& suite);

}  // namespace kernelmark::bench
