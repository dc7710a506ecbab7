// Inline PTX for the tensor cores of sm_80 and later, and the copies that feed them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace kernelmark::ptx {

/// d[16, 8] += a[16, 16] b[8, 16]^T. With g = lane / 4 and t = lane % 4, a lane holds d[g, 2t], d[g, 2t + 1] and the
/// same of row g + 8; a's rows g, g + 8, g, g + 8; and b's row g, twice.
template <class T>
__device__ __forceinline__ void mma(float (&d)[4], const uint4& a, std::uint32_t b0, std::uint32_t b1) {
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

/// Four 8 x 8 matrices, each of whose rows one lane names.
__device__ __forceinline__ uint4 load_matrices(std::uint32_t shared_row) {
  uint4 out;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(out.x), "=r"(out.y), "=r"(out.z), "=r"(out.w)
               : "r"(shared_row)
               : "memory");
  return out;
}

/// Copies 16 bytes to shared memory, or zeros unless `wanted`.
__device__ __forceinline__ void copy_async(std::uint32_t shared, const void* global, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared), "l"(global), "r"(wanted ? 16 : 0)
               : "memory");
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int kStillInFlight>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kStillInFlight) : "memory");
}

}  // namespace kernelmark::ptx
