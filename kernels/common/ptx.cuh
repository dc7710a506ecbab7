// Inline PTX, one instruction or idiom to a wrapper. Hopper's compile to nothing for older targets; the host launches
// code that depends on them only where DeviceTraits::hopper says that they are there.
#pragma once

#include <cstdint>
#include <cstring>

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

/// The assembler sinks a plain load to its first use, but leaves this one where it is written.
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

/// Stops the compiler from sinking the computation of `value` to its first use.
__device__ __forceinline__ void compute_now(float& value) { asm volatile("" : "+f"(value)); }

/// `value`, as something that the assembler must keep in a register and cannot work out afresh. It sees through an
/// empty asm, but cannot know that the grid has one layer.
__device__ __forceinline__ std::uint32_t pinned(std::uint32_t value) {
  asm volatile("xor.b32 %0, %0, %1;" : "+r"(value) : "r"(blockIdx.z));
  return value;
}

__device__ __forceinline__ std::uint64_t pinned(std::uint64_t value) {
  asm volatile("xor.b64 %0, %0, %1;" : "+l"(value) : "l"(std::uint64_t{blockIdx.z}));
  return value;
}

/// Makes the assembler unpack these afresh after this point, rather than hold twice as many registers across it.
template <class... More>
__device__ __forceinline__ void keep_packed(uint4& bits, More&... more) {
  bits = {pinned(bits.x), pinned(bits.y), pinned(bits.z), pinned(bits.w)};
  (keep_packed(more), ...);
}

__device__ __forceinline__ void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

__device__ __forceinline__ void bulk_prefetch_to_l2(const void* address, std::uint32_t bytes) {
  KERNELMARK_SM90_ASM("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes));
}

/// The same for a range that need not start or end on a multiple of 16 bytes.
__device__ __forceinline__ void prefetch_vectors_within(const void* address, std::uint32_t bytes) {
  const auto lead = static_cast<std::uint32_t>(-reinterpret_cast<std::uintptr_t>(address) % 16);
  if (bytes >= lead + 16) bulk_prefetch_to_l2(static_cast<const char*>(address) + lead, (bytes - lead) / 16 * 16);
}

/// True in one lane of a converged warp. The assembler knows that, and spares the TMA's instructions a loop over lanes.
__device__ __forceinline__ bool elect_one() {
  std::uint32_t elected = 0;
  KERNELMARK_SM90_ASM("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

/// Among `kThreads` of a block, while the others go their own way.
template <int kThreads>
__device__ __forceinline__ void sync_threads() {
  asm volatile("bar.sync 1, %0;" ::"n"(kThreads) : "memory");
}

/// Among the 128 threads of one warpgroup.
__device__ __forceinline__ void warpgroup_sync(int warpgroup) {
  asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

// Programmatic dependent launch.

__device__ __forceinline__ void griddepcontrol_wait() {
  KERNELMARK_SM90_ASM("griddepcontrol.wait;" ::: "memory");
}

__device__ __forceinline__ void launch_dependents() { KERNELMARK_SM90_ASM("griddepcontrol.launch_dependents;"); }

/// Under a dependent launch, comes before the first touch of an operand.
__device__ __forceinline__ void wait_and_launch_dependents_if(bool pdl) {
  if (!pdl) return;
  griddepcontrol_wait();
  launch_dependents();
}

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

__device__ __forceinline__ float load_shared(std::uint32_t address) {
  float value = 0;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
  return value;
}

/// Where this block's shared variable lies in the cluster's block `rank`.
__device__ __forceinline__ std::uint32_t mapa(const void* pointer, std::uint32_t rank) {
  std::uint32_t address = 0;
  KERNELMARK_SM90_ASM("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(rank));
  return address;
}

/// Stores 4, 8 or 16 bytes to a peer's shared memory, and counts them on that peer's barrier.
template <class T>
__device__ __forceinline__ void st_async(T* slot, const T& value, std::uint64_t* barrier, std::uint32_t rank) {
  [[maybe_unused]] const std::uint32_t target = mapa(slot, rank);
  [[maybe_unused]] const std::uint32_t counter = mapa(barrier, rank);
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

/// For a barrier that counts bytes which other blocks of the cluster wrote. mbarrier_wait() acquires at CTA scope only.
/// From PTX 8.6 on, the acquire can be restricted to shared memory, and then does not invalidate the L1.
__device__ __forceinline__ void mbarrier_wait_cluster(std::uint32_t barrier, std::uint32_t parity) {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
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
