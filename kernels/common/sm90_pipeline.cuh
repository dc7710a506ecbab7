// The mbarrier pipeline of Hopper's warp-specialized kernels. Producers fill a circular buffer of stages in shared
// memory, and consumers drain it:
//
//   producer: producer_acquire(), loads that complete on full_barrier(), advance()
//   consumer: consumer_wait(), reads, consumer_release(stage), advance()
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/common/ptx_cluster.cuh"

namespace kernelmark::detail {

struct StageBarriers {
  std::uint64_t full;   ///< Counts the producers' arrivals and the bytes that they expect.
  std::uint64_t empty;  ///< Counts the consumers that are done with the stage.
};

/// Who takes part: one block, or blocks of a cluster that fill each other's stages by TMA multicast.
enum class Scope { kCta, kCluster };

/// One thread's position in a pipeline: a stage, and the phase of that stage's barriers.
template <Scope kScope>
class Pipeline {
 public:
  /// `barriers` is the shared-memory address of a StageBarriers for each stage.
  __device__ Pipeline(std::uint32_t barriers, int stages) : barriers_(barriers), stages_(stages) {}

  /// By one thread, which then calls ptx::fence_mbarrier_init(). All that take part synchronise before the first use.
  __device__ void init(int stage, int producer_arrivals, int consumer_arrivals) const {
    ptx::mbarrier_init(full(stage), producer_arrivals);
    ptx::mbarrier_init(empty(stage), consumer_arrivals);
  }

  [[nodiscard]] __device__ int stage() const { return stage_; }
  [[nodiscard]] __device__ std::uint32_t phase() const { return phase_; }
  [[nodiscard]] __device__ std::uint32_t full_barrier() const { return full(stage_); }

  /// Waits until the stage is free. Every stage is at first.
  __device__ void producer_acquire() const { wait(empty(stage_), phase_ ^ 1); }

  __device__ void consumer_wait() const { wait(full(stage_), phase_); }

  /// One arrival. The stage is named because a consumer may move on while a wgmma still reads it.
  __device__ void consumer_release(int stage) const { ptx::mbarrier_arrive(empty(stage)); }

  /// Has consumer_release_remote() arrive in the cluster's block `rank`, which may be this one.
  __device__ void release_to_if(bool wanted, int rank) requires(kScope == Scope::kCluster) {
    remote_empty_ = ptx::pinned(wanted ? ptx::mapa(empty(0), rank) : 0);
  }

  /// Only for a stage that was read by wgmmas, which have been waited for. Does nothing unless wanted.
  __device__ void consumer_release_remote(int stage) const requires(kScope == Scope::kCluster) {
    ptx::mbarrier_arrive_remote_if(remote_empty_ != 0, remote_empty_ + stage * sizeof(StageBarriers));
  }

  __device__ void advance() {
    if (++stage_ == stages_) {
      stage_ = 0;
      phase_ ^= 1;
    }
  }

 private:
  [[nodiscard]] __device__ std::uint32_t full(int stage) const { return barriers_ + stage * sizeof(StageBarriers); }
  [[nodiscard]] __device__ std::uint32_t empty(int stage) const { return full(stage) + offsetof(StageBarriers, empty); }

  static __device__ void wait(std::uint32_t barrier, std::uint32_t phase) {
    kScope == Scope::kCluster ? ptx::mbarrier_wait_cluster(barrier, phase) : ptx::mbarrier_wait(barrier, phase);
  }

  std::uint32_t barriers_;
  int stages_;
  std::uint32_t remote_empty_ = 0;
  int stage_ = 0;
  std::uint32_t phase_ = 0;
};

}  // namespace kernelmark::detail
