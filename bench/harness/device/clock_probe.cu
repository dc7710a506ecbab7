#include "bench/harness/device/clock_probe.h"

#include <cstdint>

namespace kernelmark::bench {
namespace {

__device__ std::uint64_t nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// The wall clock moves in steps of up to a microsecond, so both readings are taken just as it steps.
__device__ std::uint64_t wait_until_after(std::uint64_t time) {
  std::uint64_t now = nanoseconds();
  while (now <= time) now = nanoseconds();
  return now;
}

__global__ void count_cycles(double* mhz) {
  constexpr std::uint64_t kWindowNanoseconds = 30'000;
  const std::uint64_t start = wait_until_after(nanoseconds());
  const long long first_cycle = clock64();
  const std::uint64_t stop = wait_until_after(start + kWindowNanoseconds);
  *mhz = 1e3 * static_cast<double>(clock64() - first_cycle) / static_cast<double>(stop - start);
}

}  // namespace

cudaError_t probe_clock(double* mhz, cudaStream_t stream) {
  count_cycles<<<1, 1, 0, stream>>>(mhz);
  return cudaGetLastError();
}

}  // namespace kernelmark::bench
