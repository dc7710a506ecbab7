// Inline PTX for Hopper's tensor memory accelerator. Coordinates count elements, column first.
#pragma once

#include <cuda.h>

#include <cstdint>

#include "kernels/common/ptx.cuh"

namespace kernelmark::ptx {

__device__ __forceinline__ void prefetch_tensor_map(const CUtensorMap& map) {
  KERNELMARK_SM90_ASM("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// What lies outside the matrix arrives as zeros, and counts on the barrier like the rest.
__device__ __forceinline__ void tma_load(std::uint32_t shared, const CUtensorMap& map, int col, int row,
                                         std::uint32_t barrier) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::"r"(
          shared),
      "l"(&map), "r"(col), "r"(row), "r"(barrier)
      : "memory");
}

/// The same for data that no one reads again, which is the first to leave the L2.
__device__ __forceinline__ void tma_load_evict_first(std::uint32_t shared, const CUtensorMap& map, int col, int row,
                                                     std::uint32_t barrier) {
  KERNELMARK_SM90_ASM(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
      " cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3}], [%4], policy; }" ::"r"(shared),
      "l"(&map), "r"(col), "r"(row), "r"(barrier)
      : "memory");
}

/// A plain range, which starts and ends on multiples of 16 bytes.
__device__ __forceinline__ void bulk_load(std::uint32_t shared, const void* global, std::uint32_t bytes,
                                          std::uint32_t barrier) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(shared),
      "l"(global), "r"(bytes), "r"(barrier)
      : "memory");
}

/// From one matrix of a stack of stacks.
__device__ __forceinline__ void tma_load(std::uint32_t shared, const CUtensorMap& map, int col, int row, int inner,
                                         int outer, std::uint32_t barrier) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], "
      "[%6];" ::"r"(shared),
      "l"(&map), "r"(col), "r"(row), "r"(inner), "r"(outer), "r"(barrier)
      : "memory");
}

/// To the same address and barrier in the cluster's blocks `even_rank` and `even_rank` + 1.
__device__ __forceinline__ void tma_load_multicast(std::uint32_t shared, const CUtensorMap& map, int col, int row,
                                                   std::uint32_t barrier, int even_rank) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared),
      "l"(&map), "r"(col), "r"(row), "r"(barrier), "h"(static_cast<std::uint16_t>(0b11 << even_rank))
      : "memory");
}

/// The same from a stack of stacks, to the blocks 0 and 1.
__device__ __forceinline__ void tma_load_multicast(std::uint32_t shared, const CUtensorMap& map, int col, int row,
                                                   int inner, int outer, std::uint32_t barrier) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(shared),
      "l"(&map), "r"(col), "r"(row), "r"(inner), "r"(outer), "r"(barrier), "h"(std::uint16_t{0b11})
      : "memory");
}

__device__ __forceinline__ void tma_prefetch_to_l2(const CUtensorMap& map, int col, int row, int inner, int outer) {
  KERNELMARK_SM90_ASM("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map), "r"(col),
                      "r"(row), "r"(inner), "r"(outer)
                      : "memory");
}

/// What lies outside the matrix is dropped. Each store is a group of its own.
__device__ __forceinline__ void tma_store(const CUtensorMap& map, int col, int row, std::uint32_t shared) {
  KERNELMARK_SM90_ASM(
      "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;" ::"l"(
          &map),
      "r"(col), "r"(row), "r"(shared)
      : "memory");
}

/// Until this thread's stores have read their shared memory, but for the newest few.
template <int kStillReading>
__device__ __forceinline__ void tma_store_wait() {
  KERNELMARK_SM90_ASM("cp.async.bulk.wait_group.read %0;" ::"n"(kStillReading) : "memory");
}

/// Proxy fence: orders this thread's ordinary reads and writes of shared memory before the TMA's later accesses to it.
__device__ __forceinline__ void fence_proxy_async() {
  KERNELMARK_SM90_ASM("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Four 8 x 8 matrices, each of whose rows one lane names.
__device__ __forceinline__ void stmatrix(std::uint32_t shared_row, const std::uint32_t* words) {
  KERNELMARK_SM90_ASM("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_row),
                      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                      : "memory");
}

/// The same, with each matrix transposed.
__device__ __forceinline__ void stmatrix_trans(std::uint32_t shared_row, const std::uint32_t* words) {
  KERNELMARK_SM90_ASM("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_row),
                      "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                      : "memory");
}

/// The first two matrices of stmatrix().
__device__ __forceinline__ void stmatrix_x2(std::uint32_t shared_row, const std::uint32_t* words) {
  KERNELMARK_SM90_ASM("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(shared_row), "r"(words[0]),
                      "r"(words[1])
                      : "memory");
}

}  // namespace kernelmark::ptx
