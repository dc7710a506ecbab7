// Fused cross-entropy: an online softmax, the loss, and the gradient over the logits, which are read once.
//
// The grid has a block for each row, or on Hopper a cluster along y. A block copies its slice of the row to shared
// memory with cp.async, walks it for the row's max and sums, and walks it again for the gradient. Several blocks fit an
// SM, so some load while others wait for their cluster. A thread revisits only its own vectors, and so needs no
// barrier. What outgrows shared memory is read twice.
//
//   | head | body: 16-byte vectors from a cache line on, in slices | tail |
//
// The first block also takes the head and the tail, an element at a time.
#pragma once

#include <cstdint>

#include "kernelmark/logits.h"
#include "kernels/common/access.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/common/row_team.cuh"

namespace kernelmark::detail {

struct CrossEntropyParams {
  CrossEntropyArgs args;
  int slice;   ///< Vectors of the body that a block takes,
  int staged;  ///< of which this many fit its shared memory.
};

/// Of some of a row's z, which are its logits after the softcap.
struct alignas(16) LossSums {
  Exponentials exponentials;
  float z;
  float z_of_target;
};

template <>
__device__ __forceinline__ LossSums nothing() {
  return {nothing<Exponentials>(), 0, 0};
}

__device__ __forceinline__ LossSums merge(LossSums a, LossSums b) {
  return {merge(a.exponentials, b.exponentials), a.z + b.z, a.z_of_target + b.z_of_target};
}

template <int kWidth>
__device__ __forceinline__ LossSums merge_lanes(LossSums sums) {
  return {merge_lanes<kWidth>(sums.exponentials), merge_lanes<kWidth>(sums.z), merge_lanes<kWidth>(sums.z_of_target)};
}

/// The arithmetic of one row.
template <bool kSoftcap>
class CrossEntropyRow {
 public:
  __device__ CrossEntropyRow(const CrossEntropyArgs& a, int target)
      : target_(target),
        softcap_(a.softcap),
        inverse_softcap_(kSoftcap ? 1 / a.softcap : 0),
        smoothing_(a.label_smoothing),
        smoothing_per_col_(a.label_smoothing / static_cast<float>(a.cols)),
        scale_(a.grad_scale != nullptr ? *a.grad_scale : 1) {}

  [[nodiscard]] __device__ float z(float logit) const { return kSoftcap ? softcap_ * tanh_of(logit) : logit; }

  template <int kSize>
  __device__ void add(LossSums& sums, Floats<kSize> values) const {
    float max = sums.exponentials.max;
#pragma unroll
    for (float& value : values.values) max = fmaxf(max, value = z(value));
    sums.z += merge_tree<kSize>(values.values);
#pragma unroll
    for (float& value : values.values) value = fast_exp(value - max);
    sums.exponentials = {max, sums.exponentials.sum_relative_to(max) + merge_tree<kSize>(values.values)};
  }

  /// Each difference from the max is taken first, so that a large common offset cancels exactly.
  [[nodiscard]] __device__ float loss(const LossSums& row, float cols) const {
    const auto [max, sum] = row.exponentials;
    const float smoothed = smoothing_ > 0 ? smoothing_ * (max - row.z / cols) : 0;
    return logf(sum) + (1 - smoothing_) * (max - row.z_of_target) + smoothed;
  }

  /// Of the logits from `first_col` on.
  template <int kSize>
  __device__ Floats<kSize> gradient(Floats<kSize> logits, int first_col, float max, float inverse_sum) const {
    Floats<kSize> out;
#pragma unroll
    for (int i = 0; i < kSize; ++i) out[i] = fmaf(fast_exp(z(logits[i]) - max), inverse_sum, -smoothing_per_col_);
    if (const unsigned offset = static_cast<unsigned>(target_) - first_col; offset < kSize) {
#pragma unroll
      for (int i = 0; i < kSize; ++i) out[i] -= i == offset ? 1 - smoothing_ : 0;
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i)
      out[i] *= kSoftcap ? scale_ * fmaf(-tanh_of(logits[i]), tanh_of(logits[i]), 1) : scale_;
    return out;
  }

 private:
  __device__ float tanh_of(float logit) const { return tanhf(logit * inverse_softcap_); }

  int target_;
  float softcap_;
  float inverse_softcap_;
  float smoothing_;
  float smoothing_per_col_;
  float scale_;
};

/// One thread's part of a row.
template <class T>
class StagedSlice {
 public:
  using Access = VectorAccess<T>;

  __device__ StagedSlice(const CrossEntropyParams& p, T* row, uint4* stage) : row_(row), stage_(stage) {
    const int cols = static_cast<int>(p.args.cols);
    head_ = min(static_cast<int>(-reinterpret_cast<std::uintptr_t>(row) % 128 / sizeof(T)), cols);
    const int vectors = (cols - head_) / Access::kSize;
    body_cols_ = vectors * Access::kSize;
    edges_ = blockIdx.y == 0 ? cols - body_cols_ : 0;
    const int first = min(static_cast<int>(blockIdx.y) * p.slice, vectors);
    first_col_ = head_ + first * Access::kSize;
    length_ = min(p.slice, vectors - first);
    staged_ = min(p.staged, length_);
  }

  __device__ void start_copy() const {
    for (int i = threadIdx.x; i < staged_; i += blockDim.x)
      ptx::cp_async(ptx::shared_address(stage_ + i), body() + i, true);
    ptx::cp_async_commit();
  }

  /// Calls `visit(logits, first_col)`.
  template <class Visit>
  __device__ void read(const Visit& visit) const {
    for (int i = threadIdx.x; i < edges_; i += blockDim.x)
      visit(ScalarAccess<T>::unpack(row_[edge_col(i)]), edge_col(i));
    int i = threadIdx.x;
#pragma unroll 2
    for (; i < staged_; i += blockDim.x) visit(Access::unpack(stage_[i]), first_col_ + i * Access::kSize);
#pragma unroll 2
    for (; i < length_; i += blockDim.x) visit(Access::unpack(body()[i]), first_col_ + i * Access::kSize);
  }

  template <int kSize>
  __device__ void write(int first_col, const Floats<kSize>& values) const {
    if constexpr (kSize == 1) {
      row_[first_col] = ScalarAccess<T>::pack(values);
    } else {
      *reinterpret_cast<uint4*>(row_ + first_col) = Access::pack(values);
    }
  }

  __device__ void write_zeros() const {
    for (int i = threadIdx.x; i < edges_; i += blockDim.x) write(edge_col(i), Floats<1>{});
    for (int i = threadIdx.x; i < length_; i += blockDim.x) body()[i] = {};
  }

 private:
  __device__ uint4* body() const { return reinterpret_cast<uint4*>(row_ + first_col_); }
  __device__ int edge_col(int i) const { return i < head_ ? i : i + body_cols_; }

  T* row_;
  uint4* stage_;
  int head_;
  int body_cols_;
  int edges_;
  int first_col_;
  int length_;
  int staged_;
};

template <class T, bool kSoftcap>
__global__ void __launch_bounds__(kMaxBlockThreads, 1) cross_entropy_rows(const CrossEntropyParams p) {
  using Team = WideTeam<LossSums>;
  __shared__ Team::Shared shared;
  extern __shared__ uint4 stage[];
  const CrossEntropyArgs& a = p.args;
  T* const logits = static_cast<T*>(a.logits) + blockIdx.x * a.logits_stride;
  const StagedSlice<T> slice(p, logits, stage);
  const bool is_first_thread = blockIdx.y == 0 && threadIdx.x == 0;

  // Load. An ignored row is not read.
  ptx::wait_and_launch_dependents_if(a.options.pdl);
  const int target = a.targets[blockIdx.x];
  if (target == a.ignore_index) {
    if (is_first_thread) a.loss[blockIdx.x] = 0;
    return slice.write_zeros();
  }
  slice.start_copy();
  const CrossEntropyRow<kSoftcap> row(a, target);
  const float target_logit = is_first_thread && target >= 0 && target < a.cols ? static_cast<float>(logits[target]) : 0;
  Team::open(shared);
  ptx::cp_async_wait<0>();

  // Reduce. The target's logit goes through the reduction, so it is read before any thread writes over it.
  LossSums sums = nothing<LossSums>();
  slice.read([&](auto values, int /*first_col*/) { row.add(sums, values); });
  sums.z_of_target = row.z(target_logit);
  sums = Team::total(shared, sums);

  // Store.
  const float inverse_sum = 1 / sums.exponentials.sum;
  slice.read([&](auto values, int first_col) {
    slice.write(first_col, row.gradient(values, first_col, sums.exponentials.max, inverse_sum));
  });
  if (is_first_thread) a.loss[blockIdx.x] = row.loss(sums, static_cast<float>(a.cols));
}

}  // namespace kernelmark::detail
