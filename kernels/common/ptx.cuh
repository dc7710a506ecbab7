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

/// The same for data that no one reads again, which would only push other data out of the L1.
__device__ __forceinline__ void load_once_if(bool wanted, uint4& bits, const uint4* address) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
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

/// True in one lane of a converged warp. The assembler knows that, and spares the TMA's instructions a loop over lanes.
__device__ __forceinline__ bool elect_one() {
  std::uint32_t elected = 0;
  KERNELMARK_SM90_ASM("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

/// Among the 128 threads of one warpgroup.
__device__ __forceinline__ void warpgroup_sync(int warpgroup) {
  asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

// Programmatic dependent launch.

__device__ __forceinline__ void wait_for_preceding_kernel() {
  KERNELMARK_SM90_ASM("griddepcontrol.wait;" ::: "memory");
}

__device__ __forceinline__ void let_next_kernel_start() { KERNELMARK_SM90_ASM("griddepcontrol.launch_dependents;"); }

// Thread-block clusters.

__device__ __forceinline__ int cluster_rank() {
  int rank = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));  // Not volatile: it may leave a loop.
#endif
  return rank;
}

/// Releases nothing but mbarrier_init, so it does not wait for the loads in flight.
__device__ __forceinline__ void cluster_arrive_relaxed() {
  KERNELMARK_SM90_ASM("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
}

__device__ __forceinline__ void cluster_wait() { KERNELMARK_SM90_ASM("barrier.cluster.wait.aligned;" ::: "memory"); }

__device__ __forceinline__ void cluster_sync_relaxed() {
  cluster_arrive_relaxed();
  cluster_wait();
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

__device__ __forceinline__ void store_to_peer(float4* slot, const float4& values, std::uint64_t* barrier,
                                              std::uint32_t rank) {
  KERNELMARK_SM90_ASM(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          peer_address(slot, rank)),
      "f"(values.x), "f"(values.y), "f"(values.z), "f"(values.w), "r"(peer_address(barrier, rank))
      : "memory");
}

// Barriers in shared memory, by their shared_address().

__device__ __forceinline__ void mbarrier_init(std::uint32_t barrier, std::uint32_t arrivals) {
  KERNELMARK_SM90_ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// The cluster sees this thread's new barriers after its next sync.
__device__ __forceinline__ void publish_mbarriers() {
  KERNELMARK_SM90_ASM("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ __forceinline__ void mbarrier_arrive_and_expect(std::uint32_t barrier, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// A barrier for what peers store to this block. Once the cluster has synchronised, one thread says how much to expect.
__device__ __forceinline__ void open_inbox(std::uint32_t barrier) {
  mbarrier_init(barrier, 1);
  publish_mbarriers();
}

__device__ __forceinline__ void mbarrier_arrive_at_peer_if(bool wanted, std::uint32_t barrier, std::uint32_t rank) {
  KERNELMARK_SM90_ASM(
      "{ .reg .pred p; .reg .b32 peer; setp.ne.u32 p, %2, 0; @p mapa.shared::cluster.u32 peer, %0, %1;"
      " @p mbarrier.arrive.shared::cluster.b64 _, [peer]; }" ::"r"(barrier),
      "r"(rank), "r"(int{wanted})
      : "memory");
}

__device__ __forceinline__ void mbarrier_wait(std::uint32_t barrier, std::uint32_t parity) {
  KERNELMARK_SM90_ASM(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra retry; }" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

}  // namespace kernelmark::ptx
