// Adds a few hundred rows of fp32 in a fixed order. They are still in the L2, so all that counts is how many loads are
// in flight: narrow blocks, each with its rows spread over many threads.
#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

inline constexpr int kColumnSumWidth = 32;  ///< Of a block.
inline constexpr int kColumnSumThreads = 256;

struct ColumnSumParams {
  const float* terms;
  std::int64_t stride;  ///< Whole vectors.
  std::int64_t cols;
  void* sums;
  int rows;
  bool pdl;
};

template <class T>
__global__ void __launch_bounds__(kColumnSumThreads, 1) sum_columns(const ColumnSumParams p) {
  using Access = VectorAccess<float>;
  constexpr int kLanes = kColumnSumWidth / Access::kSize;
  constexpr int kSlots = kColumnSumThreads / kLanes;
  constexpr int kInFlight = 5;  // One trip for a row from each SM.
  __shared__ Floats<Access::kSize> of_slots[kSlots][kLanes];

  const unsigned lane = threadIdx.x % kLanes;
  const int slot = threadIdx.x / kLanes;
  const std::int64_t first = std::int64_t{blockIdx.x} * kColumnSumWidth;
  const std::int64_t column = first + lane * Access::kSize;

  ptx::wait_and_launch_dependents_if(p.pdl);
  Floats<Access::kSize> sums{};
  for (int start = slot; start < p.rows; start += kInFlight * kSlots) {
    uint4 bits[kInFlight]{};
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      const int row = start + i * kSlots;
      ptx::load_if(row < p.rows && column < p.cols, bits[i],
                   reinterpret_cast<const uint4*>(p.terms + row * p.stride + column));
    }
#pragma unroll
    for (const uint4& each : bits) sums += Access::unpack(each);
  }
  of_slots[slot][lane] = sums;
  __syncthreads();

  if (threadIdx.x >= kColumnSumWidth || first + threadIdx.x >= p.cols) return;
  float values[kSlots];
#pragma unroll
  for (int i = 0; i < kSlots; ++i) values[i] = of_slots[i][threadIdx.x / Access::kSize][threadIdx.x % Access::kSize];
  static_cast<T*>(p.sums)[first + threadIdx.x] = static_cast<T>(merge_tree<kSlots>(values));
}

}  // namespace kernelmark::detail
