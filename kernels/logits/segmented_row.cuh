// A row of logits as the sampler reads it: in segments of 64, each of which eight lanes hold.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

inline constexpr int kSampleThreads = 512;
inline constexpr int kSegmentSize = 64;
inline constexpr int kSegmentLanes = 8;

struct alignas(8) Token {
  float logit;
  int id;

  [[nodiscard]] __device__ bool ranks_before(Token other) const {
    return logit > other.logit || (logit == other.logit && id < other.id);
  }
};

/// Ranks after every token but the masked ones.
__device__ __forceinline__ Token past_unmasked() { return {-FLT_MAX, INT32_MAX}; }

/// Segments start on cache lines, so the first and the last may reach past the row.
template <class T>
class SegmentedRow {
 public:
  static constexpr int kPerLane = kSegmentSize / kSegmentLanes;

  /// One lane's part of a segment. NaN, and what lies outside the row, are -inf.
  struct Piece {
    int segment;
    int first_id;
    Floats<kPerLane> logits;
    bool leads;  ///< True in one lane of each segment that is visited.

    [[nodiscard]] __device__ Token operator[](int i) const { return {logits[i], first_id + offset_of(i)}; }
  };

  __device__ SegmentedRow(const T* row, int cols)
      : row_(row), cols_(cols), lead_(reinterpret_cast<std::uintptr_t>(row) % 128 / sizeof(T)) {}

  [[nodiscard]] __device__ int cols() const { return cols_; }
  [[nodiscard]] __device__ int segments() const { return (lead_ + cols_ + kSegmentSize - 1) / kSegmentSize; }
  [[nodiscard]] __device__ int first_id(int segment) const { return segment * kSegmentSize - lead_; }

  [[nodiscard]] __device__ Token token(int id) const {
    return {id >= 0 && id < cols_ ? fmaxf(static_cast<float>(row_[id]), -INFINITY) : -INFINITY, id};
  }

  __device__ void prefetch(int first_segment, int count) const {
    const int first = max(first_id(first_segment), 0);
    const int end = min(first_id(first_segment + count), cols_);
    if (first < end) ptx::prefetch_vectors_within(row_ + first, (end - first) * sizeof(T));
  }

  /// The block calls `visit(piece)` on the segments `segment_at(0)` to `segment_at(count - 1)`. Warps stay converged:
  /// lanes without a segment visit one past the row's end.
  template <class SegmentAt, class Visit>
  __device__ void for_each(int count, const SegmentAt& segment_at, const Visit& visit) const {
    constexpr int kInFlight = 4;
    constexpr int kPerWarp = kWarpSize / kSegmentLanes;
    constexpr int kPerBlock = kSampleThreads / kSegmentLanes;
    for (int first = threadIdx.x / kWarpSize * kPerWarp; first < count; first += kInFlight * kPerBlock) {
      const auto segment = [&](int u) {
        const int index = first + u * kPerBlock + threadIdx.x % kWarpSize / kSegmentLanes;
        return index < count ? segment_at(index) : segments();
      };
      uint4 bits[kInFlight][kVectors];
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
        const auto* vectors = reinterpret_cast<const uint4*>(row_ + lane_id(segment(u)));
#pragma unroll
        for (int v = 0; v < kVectors; ++v) {
          bits[u][v] = Access::filled_with(-INFINITY);
          ptx::load_once_if(is_whole(segment(u)), bits[u][v], vectors + v * kSegmentLanes);
        }
      }
#pragma unroll
      for (int u = 0; u < kInFlight; ++u) {
        if (first + u * kPerBlock < count) visit(unpack(segment(u), bits[u]));
      }
    }
  }

 private:
  using Access = VectorAccess<T>;
  static constexpr int kVectors = kPerLane / Access::kSize;

  static __device__ int offset_of(int i) {
    return i / Access::kSize * kSegmentLanes * Access::kSize + i % Access::kSize;
  }

  __device__ int lane_id(int segment) const { return first_id(segment) + threadIdx.x % kSegmentLanes * Access::kSize; }

  __device__ bool is_whole(int segment) const {
    return first_id(segment) >= 0 && first_id(segment) + kSegmentSize <= cols_;
  }

  __device__ Piece unpack(int segment, const uint4 (&bits)[kVectors]) const {
    const bool exists = segment < segments();
    Piece piece{segment, lane_id(segment), {}, exists && threadIdx.x % kSegmentLanes == 0};
#pragma unroll
    for (int i = 0; i < kPerLane; ++i)
      piece.logits[i] = fmaxf(Access::unpack(bits[i / Access::kSize])[i % Access::kSize], -INFINITY);
    if (exists && !is_whole(segment)) {
#pragma unroll
      for (int i = 0; i < kPerLane; ++i) piece.logits[i] = token(piece[i].id).logit;
    }
    return piece;
  }

  const T* row_;
  int cols_;
  int lead_;  ///< Elements from the start of the row's first cache line to the row.
};

}  // namespace kernelmark::detail
