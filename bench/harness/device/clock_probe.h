#pragma once

#include <cuda_runtime_api.h>

namespace kernelmark::bench {

/// Queues a kernel that counts SM cycles against the GPU's wall clock for some microseconds, and writes the rate to
/// `*mhz`. Right behind a batch it sees the clock that the batch ran at, which NVML's slow samples would miss.
cudaError_t probe_clock(double* mhz, cudaStream_t stream);

}  // namespace kernelmark::bench
