// Inline PTX, one instruction or idiom to a wrapper. Hopper's compile to nothing for older targets; the host launches
// code that depends on them only where DeviceTraits::hopper says that they are there.
#pragma once

#include <cstdint>

#include "kernels/common/sizes.h"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define KERNELMARK_SM90_ASM(...) asm volatile(__VA_ARGS__)
#else
#define KERNELMARK_SM90_ASM(...)
#endif

namespace kernelmark::ptx {

// Predicated accesses. Written as `if`, each becomes a branch, and ptxas then moves arithmetic across it: out
// of the shadow of a load or a shuffle, and onto the critical path.

/// Leaves `bits` as it is unless `wanted`.
__device__ __forceinline__ void load_if(bool wanted, uint4& bits, const uint4* address) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
               : "l"(address), "r"(int{wanted})
               : "memory");
}

/// The same for data that no one reads again, which would only push other data out of the L1.
__device__ __forceinline__ void load_once_if(bool wanted, uint4& bits, const uint4* address) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
      : "l"(address), "r"(int{wanted})
      : "memory");
}

/// Spares the instructions that would give the result a value where it is not wanted.
__device__ __forceinline__ uint4 load_or_undefined(bool wanted, const uint4* address) {
  uint4 bits;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
               : "l"(address), "r"(int{wanted})
               : "memory");
  return bits;
}

__device__ __forceinline__ void store_if(bool wanted, uint4* address, const uint4& bits) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%4], {%0, %1, %2, %3}; }" ::"r"(bits.x),
               "r"(bits.y), "r"(bits.z), "r"(bits.w), "l"(address), "r"(int{wanted})
               : "memory");
}

/// ptxas sinks a plain load to its first use, but leaves this one where it is written.
__device__ __forceinline__ std::int32_t load_now(const std::int32_t* address) {
  std::int32_t value = 0;
  asm volatile("ld.relaxed.cta.global.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

__device__ __forceinline__ float load_now(const float* address) {
  return __int_as_float(load_now(reinterpret_cast<const std::int32_t*>(address)));
}

// Predicated accesses to single elements, whose paths are not tuned.

template <class T>
__device__ __forceinline__ void load_if(bool wanted, T& element, const T* address) {
  if (wanted) element = *address;
}

template <class T>
__device__ __forceinline__ void load_once_if(bool wanted, T& element, const T* address) {
  load_if(wanted, element, address);
}

template <class T>
__device__ __forceinline__ void store_if(bool wanted, T* address, const T& element) {
  if (wanted) *address = element;
}

/// One instruction each: good to two units in the last place, and subnormals count as zero.
__device__ __forceinline__ float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ float reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Good to 2^-11 of the result, and exact at the infinities.
__device__ __forceinline__ float tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Stops the compiler from sinking the computation of `value` to its first use.
__device__ __forceinline__ void compute_now(float& value) { asm volatile("" : "+f"(value)); }
__device__ __forceinline__ void compute_now(int& value) { asm volatile("" : "+r"(value)); }
__device__ __forceinline__ void compute_now(const char*& value) { asm volatile("" : "+l"(value)); }
__device__ __forceinline__ void compute_now(uint4& v) { asm volatile("" : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)); }

/// `value`, as something that ptxas must keep in a register and cannot work out afresh. It sees through an
/// empty asm, but cannot know that the grid has one layer.
__device__ __forceinline__ std::uint32_t pinned(std::uint32_t value) {
  asm volatile("xor.b32 %0, %0, %1;" : "+r"(value) : "r"(blockIdx.z));
  return value;
}

__device__ __forceinline__ std::uint64_t pinned(std::uint64_t value) {
  asm volatile("xor.b64 %0, %0, %1;" : "+l"(value) : "l"(std::uint64_t{blockIdx.z}));
  return value;
}

/// Makes ptxas unpack these afresh after this point, rather than hold twice as many registers across it.
template <class... More>
__device__ __forceinline__ void keep_packed(uint4& bits, More&... more) {
  bits = {pinned(bits.x), pinned(bits.y), pinned(bits.z), pinned(bits.w)};
  (keep_packed(more), ...);
}

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// Drops an aligned line of 128 bytes from the L2 without writing it back. Its values are undefined from then on.
__device__ __forceinline__ void discard_from_l2(const void* line) {
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(line) : "memory");
}

__device__ __forceinline__ void bulk_prefetch_to_l2(const void* address, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

/// The same for a range that need not start or end on a multiple of 16 bytes.
__device__ __forceinline__ void prefetch_vectors_within(const void* address, std::uint32_t bytes) {
  const auto lead = static_cast<std::uint32_t>(-reinterpret_cast<std::uintptr_t>(address) % 16);
  if (bytes >= lead + 16) bulk_prefetch_to_l2(static_cast<const char*>(address) + lead, (bytes - lead) / 16 * 16);
}

/// True in one lane of a converged warp. ptxas knows that, and spares the TMA's instructions a loop over lanes.
__device__ __forceinline__ bool elect_one() {
  std::uint32_t elected = 0;
  KERNELMARK_SM90_ASM("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

/// `value`, which all lanes have. ptxas then knows that they agree, and cannot choose to recompute it inside a loop.
__device__ __forceinline__ unsigned warp_uniform(unsigned value) { return __shfl_sync(detail::kWholeWarp, value, 0); }

/// __syncthreads() for warps that reach it in different branches.
__device__ __forceinline__ void block_sync() { asm volatile("barrier.sync 0;" ::: "memory"); }

// Named barriers, among `threads` of a block. 0 is __syncthreads()'s, and 1 and 2 are warpgroup_sync()'s.

inline constexpr int kFirstFreeBarrier = 3;

__device__ __forceinline__ void bar_sync(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Counts towards the barrier, but does not wait for it.
__device__ __forceinline__ void bar_arrive(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// Among the 128 threads of warpgroup 0 or 1.
__device__ __forceinline__ void warpgroup_sync(int warpgroup) { bar_sync(warpgroup + 1, 128); }

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

__device__ __forceinline__ float load_shared(std::uint32_t address) {
  float value = 0;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
  return value;
}

__device__ __forceinline__ void load_shared_x2(float* values, std::uint32_t address) {
  asm volatile("ld.shared.v2.f32 {%0, %1}, [%2];" : "=f"(values[0]), "=f"(values[1]) : "r"(address) : "memory");
}

__device__ __forceinline__ void load_shared_x4(float* values, std::uint32_t address) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(values[0]), "=f"(values[1]), "=f"(values[2]), "=f"(values[3])
               : "r"(address)
               : "memory");
}

// Programmatic dependent launch (PDL).

__device__ __forceinline__ void griddepcontrol_wait() { KERNELMARK_SM90_ASM("griddepcontrol.wait;" ::: "memory"); }

__device__ __forceinline__ void launch_dependents() { KERNELMARK_SM90_ASM("griddepcontrol.launch_dependents;"); }

/// Under a dependent launch, comes before the first touch of an operand.
__device__ __forceinline__ void wait_and_launch_dependents_if(bool pdl) {
  if (!pdl) return;
  griddepcontrol_wait();
  launch_dependents();
}

}  // namespace kernelmark::ptx
