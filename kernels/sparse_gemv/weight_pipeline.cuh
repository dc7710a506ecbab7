#pragma once

#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/sparse_gemv/config.h"
#include "kernels/sparse_gemv/survivors.cuh"

namespace kernelmark::detail {

/// One thread's cp.async pipeline: two or three stages, each of which holds its column of a group of listed rows. No
/// other thread touches it, so it needs no barrier.
template <class Access>
class WeightPipeline {
  using Bits = typename Access::Bits;

 public:
  static constexpr int kGroup = sparse_group(/*aligned=*/Access::kSize > 1);
  static constexpr int kStageBytes = kGroup * kSparseThreads * sizeof(Bits);

  __device__ WeightPipeline(void* memory, const Bits* column, unsigned w_stride, const Survivor* list, unsigned count)
      : slots_(static_cast<Bits*>(memory) + threadIdx.x),
        column_(column),
        w_stride_(w_stride),
        list_(list),
        count_(count) {}

  /// Adds the groups that start at `first`, `first + step` and so on.
  __device__ void accumulate(unsigned first, unsigned step, unsigned stages, Floats<Access::kSize>& sums) const {
    request(first, 0);
    request(first + step, 1);
    if (stages == 3) request(first + 2 * step, 2);
#pragma unroll 1
    for (unsigned stage = 0; first < count_; first += step, stage = stage + 1 == stages ? 0 : stage + 1) {
      const Group group = group_at(first);
      stages == 3 ? ptx::cp_async_wait<2>() : ptx::cp_async_wait<1>();
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const float x = group.members[i].template value<typename Access::Element>();
        const auto weights = Access::unpack(Bits(*slot(stage, i)));
#pragma unroll
        for (int j = 0; j < Access::kSize; ++j) sums[j] += x * weights[j];
      }
      request(first + stages * step, stage);
    }
  }

 private:
  struct alignas(kVectorBytes) Group {
    Survivor members[kGroup];
  };

  __device__ Bits* slot(unsigned stage, int i) const { return slots_ + (stage * kGroup + i) * kSparseThreads; }

  /// Past the list's end, both x and the weights are zeros.
  __device__ Group group_at(unsigned first) const {
    Group group = *reinterpret_cast<const Group*>(list_ + first);
#pragma unroll
    for (int i = 1; i < kGroup; ++i) group.members[i].bits = first + i < count_ ? group.members[i].bits : 0;
    return group;
  }

  __device__ void request(unsigned first, unsigned stage) const {
    if (first < count_) {
      const Group group = group_at(first);
      const auto source = [&](int i) { return column_ + std::uint64_t{group.members[i].index()} * w_stride_; };
      if constexpr (sizeof(Bits) == kVectorBytes) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i)
          ptx::cp_async(ptx::shared_address(slot(stage, i)), source(i), first + i < count_);
      } else {
        Bits elements[kGroup]{};
#pragma unroll
        for (int i = 0; i < kGroup; ++i) ptx::load_if(first + i < count_, elements[i], source(i));
#pragma unroll
        for (int i = 0; i < kGroup; ++i) *slot(stage, i) = elements[i];
      }
    }
    ptx::cp_async_commit();
  }

  Bits* slots_;
  const Bits* column_;
  unsigned w_stride_;
  const Survivor* list_;
  unsigned count_;
};

}  // namespace kernelmark::detail
