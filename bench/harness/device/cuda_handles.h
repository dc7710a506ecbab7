// Move-only owners. They release without checking: after a fatal CUDA error every call fails.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

#include "bench/harness/device/cuda_check.h"

namespace kernelmark::bench {

template <auto kRelease>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    kRelease(handle);
  }
};

template <class Handle, auto kRelease>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using Graph = Owner<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;

/// A blocking stream: work that strays onto the default stream is ordered with it, and breaks a capture loudly.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  KERNELMARK_CUDA(cudaStreamCreate(&stream));
  return Stream(stream);
}

inline Event make_event(unsigned flags = cudaEventDefault) {
  cudaEvent_t event = nullptr;
  KERNELMARK_CUDA(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

/// Captures what `enqueue()` puts on `stream`. The stream leaves capture mode whatever happens.
template <class Enqueue>
GraphExec capture_graph(cudaStream_t stream, const Enqueue& enqueue) {
  cudaGraph_t captured = nullptr;
  KERNELMARK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  try {
    enqueue();
  } catch (...) {
    cudaStreamEndCapture(stream, &captured);
    const Graph abandoned(captured);
    throw;
  }
  KERNELMARK_CUDA(cudaStreamEndCapture(stream, &captured));
  const Graph graph(captured);
  cudaGraphExec_t executable = nullptr;
  KERNELMARK_CUDA(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0));
  return GraphExec(executable);
}

}  // namespace kernelmark::bench
