// Inline PTX for the warpgroup MMA, which only sm_90a has. Elsewhere it compiles to nothing, and DeviceTraits::wgmma
// keeps the host from launching it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

#include "kernels/common/e4m3.cuh"
#include "kernels/common/ptx.cuh"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define KERNELMARK_SM90A_ASM(...) asm volatile(__VA_ARGS__)
#else
#define KERNELMARK_SM90A_ASM(...)
#endif

// The instruction names each accumulator, so each width extends the lists of the one before.
// clang-format off
#define KERNELMARK_EIGHT_SUMS(i) \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define KERNELMARK_NAMES_16 "%3, %4, %5, %6, %7, %8, %9, %10"
#define KERNELMARK_NAMES_32 KERNELMARK_NAMES_16 ", %11, %12, %13, %14, %15, %16, %17, %18"
#define KERNELMARK_NAMES_48 KERNELMARK_NAMES_32 ", %19, %20, %21, %22, %23, %24, %25, %26"
#define KERNELMARK_NAMES_64 KERNELMARK_NAMES_48 ", %27, %28, %29, %30, %31, %32, %33, %34"
#define KERNELMARK_NAMES_80 KERNELMARK_NAMES_64 ", %35, %36, %37, %38, %39, %40, %41, %42"
#define KERNELMARK_NAMES_96 KERNELMARK_NAMES_80 ", %43, %44, %45, %46, %47, %48, %49, %50"
#define KERNELMARK_NAMES_112 KERNELMARK_NAMES_96 ", %51, %52, %53, %54, %55, %56, %57, %58"
#define KERNELMARK_NAMES_128 KERNELMARK_NAMES_112 ", %59, %60, %61, %62, %63, %64, %65, %66"
#define KERNELMARK_NAMES_136 KERNELMARK_NAMES_128 ", %67, %68, %69, %70"
#define KERNELMARK_NAMES_144 KERNELMARK_NAMES_128 ", %67, %68, %69, %70, %71, %72, %73, %74"
#define KERNELMARK_NAMES_160 KERNELMARK_NAMES_144 ", %75, %76, %77, %78, %79, %80, %81, %82"
#define KERNELMARK_NAMES_176 KERNELMARK_NAMES_160 ", %83, %84, %85, %86, %87, %88, %89, %90"
#define KERNELMARK_NAMES_192 KERNELMARK_NAMES_176 ", %91, %92, %93, %94, %95, %96, %97, %98"
#define KERNELMARK_NAMES_208 KERNELMARK_NAMES_192 ", %99, %100, %101, %102, %103, %104, %105, %106"
#define KERNELMARK_NAMES_224 KERNELMARK_NAMES_208 ", %107, %108, %109, %110, %111, %112, %113, %114"
#define KERNELMARK_NAMES_240 KERNELMARK_NAMES_224 ", %115, %116, %117, %118, %119, %120, %121, %122"
#define KERNELMARK_NAMES_256 KERNELMARK_NAMES_240 ", %123, %124, %125, %126, %127, %128, %129, %130"
#define KERNELMARK_SUMS_16 KERNELMARK_EIGHT_SUMS(0)
#define KERNELMARK_SUMS_32 KERNELMARK_SUMS_16, KERNELMARK_EIGHT_SUMS(8)
#define KERNELMARK_SUMS_48 KERNELMARK_SUMS_32, KERNELMARK_EIGHT_SUMS(16)
#define KERNELMARK_SUMS_64 KERNELMARK_SUMS_48, KERNELMARK_EIGHT_SUMS(24)
#define KERNELMARK_SUMS_80 KERNELMARK_SUMS_64, KERNELMARK_EIGHT_SUMS(32)
#define KERNELMARK_SUMS_96 KERNELMARK_SUMS_80, KERNELMARK_EIGHT_SUMS(40)
#define KERNELMARK_SUMS_112 KERNELMARK_SUMS_96, KERNELMARK_EIGHT_SUMS(48)
#define KERNELMARK_SUMS_128 KERNELMARK_SUMS_112, KERNELMARK_EIGHT_SUMS(56)
#define KERNELMARK_SUMS_136 KERNELMARK_SUMS_128, "+f"(d[64]), "+f"(d[65]), "+f"(d[66]), "+f"(d[67])
#define KERNELMARK_SUMS_144 KERNELMARK_SUMS_128, KERNELMARK_EIGHT_SUMS(64)
#define KERNELMARK_SUMS_160 KERNELMARK_SUMS_144, KERNELMARK_EIGHT_SUMS(72)
#define KERNELMARK_SUMS_176 KERNELMARK_SUMS_160, KERNELMARK_EIGHT_SUMS(80)
#define KERNELMARK_SUMS_192 KERNELMARK_SUMS_176, KERNELMARK_EIGHT_SUMS(88)
#define KERNELMARK_SUMS_208 KERNELMARK_SUMS_192, KERNELMARK_EIGHT_SUMS(96)
#define KERNELMARK_SUMS_224 KERNELMARK_SUMS_208, KERNELMARK_EIGHT_SUMS(104)
#define KERNELMARK_SUMS_240 KERNELMARK_SUMS_224, KERNELMARK_EIGHT_SUMS(112)
#define KERNELMARK_SUMS_256 KERNELMARK_SUMS_240, KERNELMARK_EIGHT_SUMS(120)

#define KERNELMARK_WGMMA(n, form, operands, ...)                                                       \
  KERNELMARK_SM90A_ASM("{ .reg .pred p; setp.ne.u32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n form \
                       " {" KERNELMARK_NAMES_##n "}, " operands "; }" : __VA_ARGS__)
#define KERNELMARK_WGMMA_16_BITS_IF(n, operands, ...)                                                                 \
  if constexpr (kN == n && std::is_same_v<T, __half>) { KERNELMARK_WGMMA(n, "k16.f32.f16.f16", operands, __VA_ARGS__); } \
  if constexpr (kN == n && std::is_same_v<T, __nv_bfloat16>) { KERNELMARK_WGMMA(n, "k16.f32.bf16.bf16", operands, __VA_ARGS__); }
#define KERNELMARK_FROM_SHARED(n) "+l"(a), "+l"(b), "+r"(accumulate), KERNELMARK_SUMS_##n
#define KERNELMARK_WGMMA_IF(n)                                                       \
  KERNELMARK_WGMMA_16_BITS_IF(n, "%0, %1, p, 1, 1, 0, 0", KERNELMARK_FROM_SHARED(n)) \
  if constexpr (kN == n && detail::kIsE4m3<T>) { KERNELMARK_WGMMA(n, "k32.f32.e4m3.e4m3", "%0, %1, p, 1, 1", KERNELMARK_FROM_SHARED(n)); }
#define KERNELMARK_WGMMA_FROM_REGISTERS_IF(n, rest_of_a, transposed)                                     \
  KERNELMARK_WGMMA_16_BITS_IF(n, "{%0, " rest_of_a "}, %1, p, 1, 1, " transposed,                        \
                              "+r"(a.x), "+l"(b), "+r"(accumulate), KERNELMARK_SUMS_##n : "r"(a.y), "r"(a.z), "r"(a.w))
// clang-format on

namespace kernelmark::ptx {

/// Where and how an operand lies in shared memory, with the 128-byte swizzle that the TMA leaves.
struct MatrixDescriptor {
  std::uint32_t low;  ///< The address and the leading dimension's offset, each in units of 16 bytes.
  std::uint32_t bytes_per_eight_rows = 1024;

  /// The same layout, a multiple of 16 bytes further on.
  __device__ MatrixDescriptor operator+(int bytes) const { return {low + (bytes >> 4), bytes_per_eight_rows}; }

  /// Rows 0 to 7, 16 to 23 and so on.
  [[nodiscard]] __device__ MatrixDescriptor every_other_eight() const { return {low, 2 * bytes_per_eight_rows}; }

  [[nodiscard]] __device__ std::uint64_t bits() const {
    constexpr std::uint64_t kSwizzle128 = 1;
    return kSwizzle128 << 62 | std::uint64_t{bytes_per_eight_rows >> 4} << 32 | low;
  }
};

/// Rows of 128 bytes of K, from a multiple of 8 rows on.
__device__ __forceinline__ MatrixDescriptor k_major_descriptor(std::uint32_t shared) {
  return {(shared & 0x3ffff) >> 4};
}

/// The same rows, for a wgmma that sums down them. Each further 64 columns lie `panel_bytes` on.
__device__ __forceinline__ MatrixDescriptor mn_major_descriptor(std::uint32_t shared, std::uint32_t panel_bytes) {
  return {k_major_descriptor(shared).low | (panel_bytes >> 4) << 16};
}

/// d[64, kN] = a[64, k] b[kN, k]^T over 32 bytes of k, plus d if `accumulate`. Each warp has 16 rows, laid out as
/// kN / 8 mma() tiles.
template <class T, int kN>
__device__ __forceinline__ void wgmma(float (&d)[kN / 2], MatrixDescriptor a_matrix, MatrixDescriptor b_matrix,
                                      int accumulate) {
  static_assert((kN % 16 == 0 && kN <= 256) || kN == 136);
  [[maybe_unused]] std::uint64_t a = a_matrix.bits();
  [[maybe_unused]] std::uint64_t b = b_matrix.bits();
  // clang-format off
  KERNELMARK_WGMMA_IF(16) KERNELMARK_WGMMA_IF(32) KERNELMARK_WGMMA_IF(48) KERNELMARK_WGMMA_IF(64)
  KERNELMARK_WGMMA_IF(80) KERNELMARK_WGMMA_IF(96) KERNELMARK_WGMMA_IF(112) KERNELMARK_WGMMA_IF(128)
  KERNELMARK_WGMMA_IF(144) KERNELMARK_WGMMA_IF(160) KERNELMARK_WGMMA_IF(176) KERNELMARK_WGMMA_IF(192)
  KERNELMARK_WGMMA_IF(208) KERNELMARK_WGMMA_IF(224) KERNELMARK_WGMMA_IF(240) KERNELMARK_WGMMA_IF(256)
  KERNELMARK_WGMMA_IF(136)
  // clang-format on
}

/// The same with `a` in registers, as mma() takes it. If `kTransposed`, b is [16, kN].
template <class T, int kN, bool kTransposed>
__device__ __forceinline__ void wgmma(float (&d)[kN / 2], uint4 a, MatrixDescriptor b_matrix, int accumulate) {
  static_assert(kN == 64 || kN == 128 || kN == 256 || (kN == 32 && !kTransposed));
  [[maybe_unused]] std::uint64_t b = b_matrix.bits();
  // clang-format off
  if constexpr (kTransposed) {
    KERNELMARK_WGMMA_FROM_REGISTERS_IF(64, "%35, %36, %37", "1") KERNELMARK_WGMMA_FROM_REGISTERS_IF(128, "%67, %68, %69", "1")
    KERNELMARK_WGMMA_FROM_REGISTERS_IF(256, "%131, %132, %133", "1")
  } else {
    KERNELMARK_WGMMA_FROM_REGISTERS_IF(64, "%35, %36, %37", "0") KERNELMARK_WGMMA_FROM_REGISTERS_IF(128, "%67, %68, %69", "0")
    KERNELMARK_WGMMA_FROM_REGISTERS_IF(32, "%19, %20, %21", "0") KERNELMARK_WGMMA_FROM_REGISTERS_IF(256, "%131, %132, %133", "0")
  }
  // clang-format on
}

__device__ __forceinline__ void wgmma_fence() { KERNELMARK_SM90A_ASM("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ __forceinline__ void wgmma_commit() {
  KERNELMARK_SM90A_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kStillInFlight>
__device__ __forceinline__ void wgmma_wait() {
  KERNELMARK_SM90A_ASM("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillInFlight) : "memory");
}

/// The same, and keeps the compiler from reading `d` any sooner.
template <int kStillInFlight, int kCount>
__device__ __forceinline__ void wgmma_wait_for(float (&d)[kCount]) {
  wgmma_wait<kStillInFlight>();
#pragma unroll
  for (int i = 0; i < kCount; ++i) compute_now(d[i]);
}

// A whole warpgroup hands registers over to the others, or takes them.

template <int kRegisters>
__device__ __forceinline__ void setmaxnreg_dec() {
  KERNELMARK_SM90A_ASM("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ __forceinline__ void setmaxnreg_inc() {
  KERNELMARK_SM90A_ASM("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

}  // namespace kernelmark::ptx
