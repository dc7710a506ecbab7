// Reads that may reach past the end of a row, or lie on no convenient boundary.
#pragma once

#include <cstdint>
#include <type_traits>

namespace kernelmark::detail {

template <class Element>
__device__ __forceinline__ Element* row_of(Element* matrix, std::uint32_t row, std::uint32_t stride) {
  return matrix + std::uint64_t{row} * stride;
}

/// The 4 bytes at `address`, read element by element, with zeros for all but the first `valid`.
template <class T>
__device__ __forceinline__ std::uint32_t gather_word(const T* address, int valid) {
  const auto* elements =
      reinterpret_cast<const std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>*>(address);
  std::uint32_t word = 0;
#pragma unroll
  for (int i = 0; i < 4 / sizeof(T); ++i) word |= (i < valid ? elements[i] : 0U) << (8 * sizeof(T) * i);
  return word;
}

/// The same of 16 bytes.
template <class T>
__device__ __forceinline__ uint4 gather_vector(const T* address, int valid) {
  constexpr int kPerWord = 4 / sizeof(T);
  const auto word = [&](int i) { return gather_word(address + i * kPerWord, valid - i * kPerWord); };
  return {word(0), word(1), word(2), word(3)};
}

}  // namespace kernelmark::detail
