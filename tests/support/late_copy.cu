#include "tests/support/late_copy.h"

#include "kernels/common/ptx.cuh"

namespace kernelmark::test {
namespace {

__global__ void copy_after_idling(std::byte* target, const std::byte* source, std::size_t bytes) {
  constexpr long long kIdleCycles = 2'000'000;
  ptx::launch_dependents();
  for (const long long start = clock64(); clock64() - start < kIdleCycles;) __nanosleep(1000);
  for (std::size_t i = threadIdx.x; i < bytes; i += blockDim.x) target[i] = source[i];
}

}  // namespace

cudaError_t late_copy(void* target, const void* source, std::size_t bytes, cudaStream_t stream) {
  copy_after_idling<<<1, 1024, 0, stream>>>(static_cast<std::byte*>(target), static_cast<const std::byte*>(source),
                                            bytes);
  return cudaGetLastError();
}

}  // namespace kernelmark::test
