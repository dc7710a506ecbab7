// Reads and writes that may reach past the end of a row, or lie on no convenient boundary.
#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/gemm/params.h"

namespace kernelmark::detail {

template <class Element>
__device__ __forceinline__ Element* row_of(Element* matrix, std::uint32_t row, std::uint32_t stride) {
  return matrix + std::uint64_t{row} * stride;
}

/// The eight elements at `address`, read one by one, with zeros for all but the first `valid`.
__device__ __forceinline__ uint4 gather_vector(const std::uint16_t* address, int valid) {
  const auto pair = [&](int i) { return (i < valid ? address[i] : 0U) | (i + 1 < valid ? address[i + 1] : 0U) << 16; };
  return {pair(0), pair(2), pair(4), pair(6)};
}

/// y[row, col] and y[row, col + 1], as far as they exist.
template <class T>
__device__ __forceinline__ void store_pair(const GemmParams& p, int row, int col, float first, float second) {
  if (row >= p.m || col >= p.n) return;
  T* y = row_of(static_cast<T*>(p.y), row, p.y_stride) + col;
  if (col + 1 < p.n && reinterpret_cast<std::uintptr_t>(y) % sizeof(std::uint32_t) == 0) {
    const float pair[] = {first, second};
    *reinterpret_cast<std::uint32_t*>(y) = Word<T>::pack(pair);
  } else {
    y[0] = static_cast<T>(first);
    if (col + 1 < p.n) y[1] = static_cast<T>(second);
  }
}

}  // namespace kernelmark::detail
