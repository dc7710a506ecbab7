#include "bench/harness/device/all_streams.h"

#include <cuda.h>
#include <dlfcn.h>

#include "bench/harness/device/cuda_check.h"

namespace kernelmark::bench {
namespace {

/// Calls a function that drivers have had since CUDA 12.5. False for an older one.
bool on_current_context(const char* name, cudaEvent_t event) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto current = reinterpret_cast<CUresult (*)(CUcontext*)>(dlsym(driver, "cuCtxGetCurrent"));
  const auto function = reinterpret_cast<CUresult (*)(CUcontext, CUevent)>(dlsym(driver, name));
  CUcontext context = nullptr;
  return function != nullptr && current(&context) == CUDA_SUCCESS && function(context, event) == CUDA_SUCCESS;
}

}  // namespace

void hold_all_streams(cudaEvent_t event) {
  if (!on_current_context("cuCtxWaitEvent", event)) KERNELMARK_CUDA(cudaEventSynchronize(event));
}

void join_all_streams(cudaStream_t stream, cudaEvent_t scratch) {
  if (on_current_context("cuCtxRecordEvent", scratch)) {
    KERNELMARK_CUDA(cudaStreamWaitEvent(stream, scratch));
  } else {
    KERNELMARK_CUDA(cudaDeviceSynchronize());
  }
}

}  // namespace kernelmark::bench
