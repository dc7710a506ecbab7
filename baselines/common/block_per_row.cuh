// What the `cub` baselines share: a block to each row, which it walks in packs.
#pragma once

#include <cstdint>
#include <cub/block/block_reduce.cuh>

#include "baselines/common/pack.cuh"
#include "kernels/common/dispatch.cuh"
#include "kernels/common/operands.h"

namespace kernelmark::baselines {

/// Every thread gets the result. Each call in a kernel needs a `Combine` of its own type, which gives it its storage.
template <int kThreads, class Combine>
__device__ float reduce_block(float value, Combine combine) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ float result;
  value = Reduce(storage).Reduce(value, combine);
  if (threadIdx.x == 0) result = value;
  __syncthreads();
  return result;
}

template <class Vector, class T>
__device__ Vector* own_row(const T* data, std::int64_t stride) {
  return reinterpret_cast<Vector*>(const_cast<T*>(data) + blockIdx.x * stride);
}

/// Calls `launch.operator()<T, kSize, kThreads>(blocks)`, with packs of `kSize` elements.
template <class Args, class Launch>
cudaError_t launch_block_per_row(const Args& a, const detail::RowOperands& operands, const Launch& launch) {
  if (a.rows == 0) return cudaSuccess;
  if (a.rows > INT32_MAX) return cudaErrorInvalidValue;
  return detail::dispatch_dtype(a.dtype, [&]<class T>() {
    const auto with = [&]<int kSize, int kThreads>() {
      launch.template operator()<T, kSize, kThreads>(static_cast<unsigned>(a.rows));
      return cudaGetLastError();
    };
    constexpr int kSize = 16 / sizeof(T);
    if (!operands.in_vectors()) return with.template operator()<1, 256>();
    if (a.cols <= 128 * kSize) return with.template operator()<kSize, 64>();
    if (a.cols <= 2048 * kSize) return with.template operator()<kSize, 256>();
    return with.template operator()<kSize, 1024>();
  });
}

}  // namespace kernelmark::baselines
