// Inline PTX, one instruction or idiom to a wrapper. Hopper's compile to nothing for older targets; the host launches
// code that depends on them only where DeviceTraits::hopper says that they are there.
#pragma once

#include <cstdint>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define KERNELMARK_SM90_ASM(...) asm volatile(__VA_ARGS__)
#else
#define KERNELMARK_SM90_ASM(...)
#endif

namespace kernelmark::ptx {

// Predicated accesses. Written as `if`, each becomes a branch, and the assembler then moves arithmetic across it: out
// of the shadow of a load or a shuffle, and onto the critical path.

/// Leaves `bits` as it is unless `wanted`.
__device__ __forceinline__ void load_if(bool wanted, uint4& bits, const uint4* address) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.v4.u32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(bits.x), "+r"(bits.y), "+r"(bits.z), "+r"(bits.w)
               : "l"(address), "r"(int{wanted})
               : "memory");
}

__device__ __forceinline__ void store_if(bool wanted, uint4* address, const uint4& bits) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p st.global.v4.u32 [%4], {%0, %1, %2, %3}; }" ::"r"(bits.x),
               "r"(bits.y), "r"(bits.z), "r"(bits.w), "l"(address), "r"(int{wanted})
               : "memory");
}

/// Stops the compiler from sinking the computation of `value` to its first use.
__device__ __forceinline__ void compute_now(float& value) { asm volatile("" : "+f"(value)); }

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ void bulk_prefetch_to_l2(const void* address, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

// Programmatic dependent launch.

__device__ __forceinline__ void wait_for_preceding_kernel() {
  KERNELMARK_SM90_ASM("griddepcontrol.wait;" ::: "memory");
}

__device__ __forceinline__ void let_next_kernel_start() { KERNELMARK_SM90_ASM("griddepcontrol.launch_dependents;"); }

// Thread-block clusters.

/// Releases nothing but mbarrier_init, so it does not wait for the loads in flight.
__device__ __forceinline__ void cluster_sync_relaxed() {
  KERNELMARK_SM90_ASM("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

__device__ __forceinline__ std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Where this block's shared variable lies in the cluster's block `rank`.
__device__ __forceinline__ std::uint32_t peer_address(const void* pointer, std::uint32_t rank) {
  std::uint32_t address = 0;
  KERNELMARK_SM90_ASM("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

/// Stores to a peer's shared memory, and counts the four bytes on that peer's barrier.
__device__ __forceinline__ void store_to_peer(float* slot, float value, std::uint64_t* barrier, std::uint32_t rank) {
  KERNELMARK_SM90_ASM(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(peer_address(slot, rank)),
      "f"(value), "r"(peer_address(barrier, rank))
      : "memory");
}

// Barriers in shared memory.

/// The cluster sees the barrier after its next sync.
__device__ __forceinline__ void mbarrier_init(std::uint64_t* barrier, std::uint32_t arrivals) {
  KERNELMARK_SM90_ASM(
      "mbarrier.init.shared.b64 [%0], %1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(barrier)),
      "r"(arrivals)
      : "memory");
}

__device__ __forceinline__ void mbarrier_arrive_and_expect(std::uint64_t* barrier, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes)
                      : "memory");
}

__device__ __forceinline__ void mbarrier_wait(std::uint64_t* barrier, std::uint32_t parity) {
  KERNELMARK_SM90_ASM(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra retry; }" ::"r"(
          shared_address(barrier)),
      "r"(parity)
      : "memory");
}

}  // namespace kernelmark::ptx
