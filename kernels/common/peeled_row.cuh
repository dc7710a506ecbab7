// Loop peeling, for rows that start or end off a multiple of 16 bytes.
//
//   | head | body: 16-byte vectors | tail |
//
// The body starts on as wide a boundary as the team can afford, so that a warp's stores fill whole sectors and cache
// lines. The first threads of the team each take one element of the head or the tail, which together are the edges.
// Each edge is at least a vector less one element long: an operand that lies otherwise, such as a weight, can then be
// read in aligned vectors without reaching outside it.
#pragma once

#include <cstdint>

#include "kernels/common/ptx.cuh"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// One thread's part of a row. It holds for every operand whose row is as far from a multiple of 16 bytes as `row`.
template <class T, class Team>
class PeeledRow {
 public:
  /// A team past the last row passes 0 columns.
  __device__ PeeledRow(const T* row, int cols) {
    const unsigned address = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(row)) + kLeastHead * sizeof(T);
    head_ = kLeastHead + -address % kBoundary / sizeof(T);
    vectors_ = max(cols - head_ - kPerVector, 0) / kPerVector;
    const int lane = Team::lane();
    edge_ = lane < head_ ? lane : lane + vectors_ * kPerVector;
    has_edge_ = edge_ < cols;
  }

  /// This thread's first vector of `row`. Its vector v lies v * Team::kSize further on.
  [[nodiscard]] __device__ const uint4* body(const T* row) const {
    return reinterpret_cast<const uint4*>(row + head_) + Team::lane();
  }
  [[nodiscard]] __device__ uint4* body(T* row) const { return reinterpret_cast<uint4*>(row + head_) + Team::lane(); }
  [[nodiscard]] __device__ bool has_vector(int v) const { return Team::lane() + v * Team::kSize < vectors_; }
  [[nodiscard]] __device__ bool has_or_follows_vector(int v) const {
    return vectors_ > 0 && Team::lane() + v * Team::kSize <= vectors_;
  }

  [[nodiscard]] __device__ int edge_column() const { return edge_; }
  [[nodiscard]] __device__ bool has_edge() const { return has_edge_; }

  /// Whether any lane of this warp can have an edge.
  [[nodiscard]] static __device__ bool warp_has_edges() { return Team::lane() / kWarpSize * kWarpSize < kMostEdges; }

 private:
  static constexpr int kPerVector = kVectorBytes / sizeof(T);
  static constexpr int kLeastHead = kPerVector - 1;
  static constexpr unsigned kBoundary = Team::kSize >= 128 ? 128 : Team::kSize >= 64 ? 64 : kVectorBytes;
  static constexpr int kMostEdges = (kLeastHead + kBoundary / sizeof(T) - 1) + (2 * kPerVector - 1);
  static_assert(kMostEdges <= Team::kSize);

  int head_;
  unsigned vectors_;
  int edge_;
  bool has_edge_;
};

}  // namespace kernelmark::detail
