#include "bench/harness/measure/checksum.h"

#include <algorithm>

#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

constexpr int kChecksumThreads = 256;

/// Of every `step`th word from `first` on. The last word may reach into the guard, which is the same in every copy.
__host__ __device__ std::uint64_t sum_of_hashes(const Region& region, std::int64_t copy, std::int64_t first,
                                                std::int64_t step) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(region.copy(copy));
  std::uint64_t sum = 0;
  for (std::int64_t i = first; 8 * i < region.slot.bytes; i += step) sum += random_bits(words[i] + region.seed, i);
  return sum;
}

__global__ void add_checksums(const Region region, unsigned long long* sums) {
  unsigned long long sum = sum_of_hashes(region, blockIdx.y, blockIdx.x * kChecksumThreads + threadIdx.x,
                                         std::int64_t{gridDim.x} * kChecksumThreads);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(sums + blockIdx.y, sum);
}

}  // namespace

Checksums::Checksums(Device& device)
    : device_(device), sums_(device.allocate(kMaxOperandSets * std::int64_t{sizeof(std::uint64_t)})) {}

std::vector<std::uint64_t> Checksums::of(const std::vector<Region>& regions, std::int64_t copies) const {
  const Executor executor = device_.executor();
  if (!executor.on_gpu) {
    std::vector<std::uint64_t> sums(copies);
    for (const Region& region : regions) {
      for (std::int64_t copy = 0; copy < copies; ++copy) sums[copy] += sum_of_hashes(region, copy, 0, 1);
    }
    return sums;
  }
  device_.fill_bytes(sums_.get(), 0, copies * std::int64_t{sizeof(std::uint64_t)});
  for (const Region& region : regions) {
    const dim3 grid(std::clamp<std::int64_t>(region.slot.bytes >> 15, 1, 2048), copies);
    add_checksums<<<grid, kChecksumThreads, 0, executor.stream>>>(region,
                                                                  reinterpret_cast<unsigned long long*>(sums_.get()));
  }
  return download(executor, reinterpret_cast<const std::uint64_t*>(sums_.get()), copies);
}

}  // namespace kernelmark::bench
