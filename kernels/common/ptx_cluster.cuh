// Inline PTX for Hopper's thread-block clusters, their distributed shared memory (DSMEM), and mbarriers.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/common/ptx.cuh"

// From PTX 8.6 on, a cluster-scope acquire can be restricted to shared memory, and then costs nothing.
#define KERNELMARK_HAS_SYNC_RESTRICT (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208)

namespace kernelmark::ptx {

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

/// Where a shared_address() of this block lies in the cluster's block `rank`.
__device__ __forceinline__ std::uint32_t mapa(std::uint32_t shared, std::uint32_t rank) {
  std::uint32_t address = 0;
  KERNELMARK_SM90_ASM("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared), "r"(rank));
  return address;
}

/// Stores 4, 8 or 16 bytes to a peer's shared memory, and counts them on that peer's barrier.
template <class T>
__device__ __forceinline__ void st_async(T* slot, const T& value, std::uint64_t* barrier, std::uint32_t rank) {
  [[maybe_unused]] const std::uint32_t target = mapa(shared_address(slot), rank);
  [[maybe_unused]] const std::uint32_t counter = mapa(shared_address(barrier), rank);
  float words[sizeof(T) / sizeof(float)];
  memcpy(words, &value, sizeof(T));
#define KERNELMARK_STORE_ASYNC "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
  if constexpr (sizeof(T) == 4) {
    KERNELMARK_SM90_ASM(KERNELMARK_STORE_ASYNC ".f32 [%0], %2, [%1];" ::"r"(target), "r"(counter), "f"(words[0])
                        : "memory");
  } else if constexpr (sizeof(T) == 8) {
    KERNELMARK_SM90_ASM(KERNELMARK_STORE_ASYNC ".v2.f32 [%0], {%2, %3}, [%1];" ::"r"(target), "r"(counter),
                        "f"(words[0]), "f"(words[1])
                        : "memory");
  } else {
    static_assert(sizeof(T) == 16);
    KERNELMARK_SM90_ASM(KERNELMARK_STORE_ASYNC ".v4.f32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(target), "r"(counter),
                        "f"(words[0]), "f"(words[1]), "f"(words[2]), "f"(words[3])
                        : "memory");
  }
#undef KERNELMARK_STORE_ASYNC
}

// Barriers in shared memory, by their shared_address().

__device__ __forceinline__ void mbarrier_init(std::uint32_t barrier, std::uint32_t arrivals) {
  KERNELMARK_SM90_ASM("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// The cluster sees this thread's new barriers after its next sync.
__device__ __forceinline__ void fence_mbarrier_init() {
  KERNELMARK_SM90_ASM("fence.mbarrier_init.release.cluster;" ::: "memory");
}

__device__ __forceinline__ void mbarrier_arrive(std::uint32_t barrier) {
  KERNELMARK_SM90_ASM("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ __forceinline__ void mbarrier_arrive_expect_tx(std::uint32_t barrier, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// A barrier for what peers store to this block. Once the cluster has synchronised, one thread says how much to expect.
__device__ __forceinline__ void init_dsmem_barrier(std::uint32_t barrier) {
  mbarrier_init(barrier, 1);
  fence_mbarrier_init();
}

/// Arrives on a barrier anywhere in the cluster, given by mapa(). It orders none of this thread's reads and writes: a
/// release at cluster scope would wait for them all. Older toolkits have no relaxed form, and arrive at CTA scope.
__device__ __forceinline__ void mbarrier_arrive_remote_if(bool wanted, std::uint32_t barrier) {
#if KERNELMARK_HAS_SYNC_RESTRICT
#define KERNELMARK_ARRIVE "mbarrier.arrive.relaxed.cluster"
#else
#define KERNELMARK_ARRIVE "mbarrier.arrive"
#endif
  KERNELMARK_SM90_ASM("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p " KERNELMARK_ARRIVE
                      ".shared::cluster.b64 _, [%0]; }" ::"r"(barrier),
                      "r"(int{wanted})
                      : "memory");
#undef KERNELMARK_ARRIVE
}

__device__ __forceinline__ void mbarrier_wait(std::uint32_t barrier, std::uint32_t parity) {
  KERNELMARK_SM90_ASM(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra retry; }" ::"r"(
          barrier),
      "r"(parity)
      : "memory");
}

/// For a barrier that counts bytes which other blocks of the cluster wrote. mbarrier_wait() acquires at CTA scope only.
__device__ __forceinline__ void mbarrier_wait_cluster(std::uint32_t barrier, std::uint32_t parity) {
#if KERNELMARK_HAS_SYNC_RESTRICT
  KERNELMARK_SM90_ASM(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.relaxed.cluster.shared.b64 done, [%0], %1; @!done bra retry;"
      " fence.acquire.sync_restrict::shared::cluster.cluster; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
#else
  KERNELMARK_SM90_ASM(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%0], %1;"
      " @!done bra retry; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
#endif
}

}  // namespace kernelmark::ptx
