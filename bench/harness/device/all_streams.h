// Outside a graph, an implementation may launch on streams of its own. These keep that work between the timer's events.
#pragma once

#include <cuda_runtime_api.h>

namespace kernelmark::bench {

/// No stream starts new work before `event`.
void hold_all_streams(cudaEvent_t event);

/// `stream` starts no new work before every stream has finished what it has now. `scratch` is recorded on the way.
void join_all_streams(cudaStream_t stream, cudaEvent_t scratch);

}  // namespace kernelmark::bench
