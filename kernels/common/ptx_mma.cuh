// Inline PTX for the tensor cores of sm_80 and later, and the copies that feed them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "kernels/common/e4m3.cuh"

namespace kernelmark::ptx {

/// d[16, 8] += a[16, 16] b[8, 16]^T. With g = lane / 4 and t = lane % 4, a lane holds d[g, 2t], d[g, 2t + 1] and the
/// same of row g + 8; a's rows g, g + 8, g, g + 8; and b's row g, twice.
template <class T>
__device__ __forceinline__ void mma(float* d, const uint4& a, std::uint32_t b0, std::uint32_t b1) {
#define KERNELMARK_MMA(type)                                                 \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))
  if constexpr (std::is_same_v<T, __half>) {
    KERNELMARK_MMA("f16");
  } else {
    KERNELMARK_MMA("bf16");
  }
#undef KERNELMARK_MMA
}

/// The same registers hold twice as much of K. Hopper has no such instruction, and in fp16 the sums are true fp32.
template <>
__device__ __forceinline__ void mma<detail::E4m3>(float* d, const uint4& a, std::uint32_t b0, std::uint32_t b1) {
#pragma unroll
  for (int shift = 0; shift < 32; shift += 16) {
    const auto wide = [&](std::uint32_t word) { return detail::widen(word >> shift); };
    mma<__half>(d, {wide(a.x), wide(a.y), wide(a.z), wide(a.w)}, wide(b0), wide(b1));
  }
}

/// Four 8 x 8 matrices, each of whose rows one lane names.
__device__ __forceinline__ uint4 ldmatrix(std::uint32_t shared_row) {
  uint4 out;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out.x), "=r"(out.y), "=r"(out.z), "=r"(out.w)
               : "r"(shared_row)
               : "memory");
  return out;
}

__device__ __forceinline__ uint4 ldmatrix_trans(std::uint32_t shared_row) {
  uint4 out;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out.x), "=r"(out.y), "=r"(out.z), "=r"(out.w)
               : "r"(shared_row)
               : "memory");
  return out;
}

/// Transposes an 8 x 8 matrix of 16-bit elements, of which each lane has two neighbours.
__device__ __forceinline__ std::uint32_t movmatrix_trans(std::uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

/// Copies 16 bytes to shared memory, or zeros unless `wanted`.
__device__ __forceinline__ void cp_async(std::uint32_t shared, const void* global, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global), "r"(wanted ? 16 : 0)
               : "memory");
}

/// The same, but nothing at all unless `row_exists`.
__device__ __forceinline__ void cp_async_if(bool row_exists, std::uint32_t shared, const void* global, bool wanted) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async.cg.shared.global [%0], [%1], 16, %2; }" ::"r"(shared),
               "l"(global), "r"(wanted ? 16 : 0), "r"(int{row_exists})
               : "memory");
}

/// The same for data that no one reads again, which is the first to leave the L2. `shared` must have no warp-uniform
/// term that is known only at run time: ptxas 13.0 then emits an illegal instruction.
__device__ __forceinline__ void cp_async_evict_first(std::uint32_t shared, const void* global, bool wanted) {
  std::uint64_t policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(shared), "l"(global),
               "r"(wanted ? 16 : 0), "l"(policy)
               : "memory");
}

__device__ __forceinline__ void cp_async_word(std::uint32_t shared, const void* global) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared), "l"(global) : "memory");
}

__device__ __forceinline__ void cp_async_word_if(bool wanted, std::uint32_t shared, const void* global) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.ca.shared.global [%0], [%1], 4; }" ::"r"(shared),
               "l"(global), "r"(int{wanted})
               : "memory");
}

__device__ __forceinline__ void cp_async_8_if(bool wanted, std::uint32_t shared, const void* global) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.ca.shared.global [%0], [%1], 8; }" ::"r"(shared),
               "l"(global), "r"(int{wanted})
               : "memory");
}

/// Arrives on a barrier in shared memory once this thread's copies so far have landed.
__device__ __forceinline__ void cp_async_mbarrier_arrive(std::uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
}

__device__ __forceinline__ void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kStillInFlight>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kStillInFlight) : "memory");
}

}  // namespace kernelmark::ptx
