// The weights of a peeled row's body. Each row starts elsewhere in a vector, so a thread reads the two aligned vectors
// that hold its weights, and shifts them into place. Both ways to get them have the same calls, in this order:
//
//   start()          With the loads of x.
//   before_reduce()
//   take(v)          For each of the thread's vectors in turn.
#pragma once

#include <cstdint>

#include "kernels/common/peeled_row.cuh"
#include "kernels/common/ptx_mma.cuh"

namespace kernelmark::detail {

template <class T, class Team>
class UnalignedWeights {
 public:
  __device__ UnalignedWeights(const PeeledRow<T, Team>& part, const T* weight)
      : part_(part), address_(reinterpret_cast<std::uintptr_t>(part.body(weight))) {}

 protected:
  [[nodiscard]] __device__ const uint4* aligned(int v) const {
    return reinterpret_cast<const uint4*>(address_ / kVectorBytes * kVectorBytes) + v * Team::kSize;
  }

  [[nodiscard]] __device__ uint4 realigned(const uint4& low, const uint4& high) const {
    const auto offset = static_cast<unsigned>(address_);
    std::uint32_t words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = (offset & 8) != 0 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = (offset & 4) != 0 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], 8 * offset);
    return {words[0], words[1], words[2], words[3]};
  }

  const PeeledRow<T, Team>& part_;
  std::uintptr_t address_;
};

/// For a thread with few vectors: loaded through the L1 into registers, a few vectors ahead of their use.
template <class T, class Team, int kVectors>
class CachedWeights : public UnalignedWeights<T, Team> {
 public:
  using UnalignedWeights<T, Team>::UnalignedWeights;

  __device__ void start() const {}

  __device__ void before_reduce() {
#pragma unroll
    for (int v = 0; v < kAhead; ++v) load(v);
  }

  __device__ uint4 take(int v) {
    const uint4 bits = this->realigned(pairs_[v][0], pairs_[v][1]);
    if (v + kAhead < kVectors) load(v + kAhead);
    return bits;
  }

 private:
  static constexpr int kAhead = std::min(kVectors, 3);

  __device__ void load(int v) {
#pragma unroll
    for (int i = 0; i < 2; ++i) pairs_[v][i] = ptx::load_or_undefined(this->part_.has_vector(v), this->aligned(v) + i);
  }

  uint4 pairs_[kVectors][2];
};

/// For one with many, which would wait for the L2 again and again: copied to shared memory under the loads of x. Its
/// layout is [vector][warp][lane], with one more slot for each warp's last lane, so that warps need not wait for
/// others.
template <class T, class Team, int kVectors>
class StagedWeights : public UnalignedWeights<T, Team> {
 public:
  using UnalignedWeights<T, Team>::UnalignedWeights;

  __device__ void start() const {
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      // The lane after the last one with a vector copies that one's second half.
      ptx::cp_async(ptx::shared_address(slot(v)), this->aligned(v), this->part_.has_or_follows_vector(v));
      if (threadIdx.x % kWarpSize == kWarpSize - 1)
        ptx::cp_async(ptx::shared_address(slot(v) + 1), this->aligned(v) + 1, this->part_.has_vector(v));
    }
    ptx::cp_async_commit();
  }

  __device__ void before_reduce() const {}

  __device__ uint4 take(int v) const {
    if (v == 0) {
      ptx::cp_async_wait<0>();
      __syncwarp();
    }
    return this->realigned(slot(v)[0], slot(v)[1]);
  }

 private:
  static __device__ uint4* slot(int v) {
    __shared__ uint4 slots[kVectors][Team::kBlockThreads / kWarpSize][kWarpSize + 1];
    return &slots[v][threadIdx.x / kWarpSize][threadIdx.x % kWarpSize];
  }
};

}  // namespace kernelmark::detail
