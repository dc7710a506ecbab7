// Counter-based random numbers: each is a hash of a key and an index, and is the same on the host and on any card.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstring>

namespace kernelmark::bench {

/// The finaliser of SplitMix64.
__host__ __device__ inline std::uint64_t random_bits(std::uint64_t key, std::uint64_t index) {
  std::uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

/// Uniform from -1 to 1.
__host__ __device__ inline float random_unit(std::uint64_t key, std::uint64_t index) {
  return static_cast<float>(static_cast<std::int32_t>(random_bits(key, index))) * 0x1p-31F;
}

/// Exponential, with a mean of about 1. The logarithm is a float's bits, which every machine has alike: it is exact at
/// powers of two, and linear between them.
__host__ __device__ inline float random_exponential(std::uint64_t key, std::uint64_t index) {
  constexpr std::int32_t kBitsOf2To32 = (127 + 32) << 23;
  const auto drawn = static_cast<float>(static_cast<std::uint32_t>(random_bits(key, index)) | 1U);
  std::int32_t bits = 0;
  memcpy(&bits, &drawn, sizeof(bits));
  return static_cast<float>(kBitsOf2To32 - bits) * (0.69314718F * 0x1p-23F);
}

/// The `i`th of a sequence of indices below `count` that spreads evenly, with no seed: multiples of the golden ratio.
__host__ __device__ inline std::int64_t spread_index(std::int64_t i, std::int64_t count) {
  const std::uint64_t fraction = static_cast<std::uint64_t>(i + 1) * 0x9e3779b97f4a7c15ULL >> 40;
  return static_cast<std::int64_t>(fraction * count >> 24);
}

/// Where `index` goes in a shuffle of 0, ..., count - 1: a bijection on the next power of two, applied until it lands.
__host__ __device__ inline std::uint64_t shuffled_index(std::uint64_t key, std::uint64_t index, std::uint64_t count) {
  int bits = 1;
  while (std::uint64_t{1} << bits < count) ++bits;
  do {
    for (int round = 0; round < 4; ++round) {
      index = (index * 0x9e3779b97f4a7c15ULL + random_bits(key, round)) & ((std::uint64_t{1} << bits) - 1);
      index ^= index >> (bits + 1) / 2;
    }
  } while (index >= count);
  return index;
}

}  // namespace kernelmark::bench
