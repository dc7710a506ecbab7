// Rejection sampling over an IndexedRow, for a kept set that is too large to sort.
//
// A token is drawn from those before some cut, which top_p may keep too few of. It is accepted if the tokens before it
// hold less than the nucleus's mass, and else becomes the cut. Every round draws each kept token in proportion to its
// weight, so the result is exact. On average there are at most ln(1 / top_p) rejections.
#pragma once

#include <cstdint>

#include "kernels/common/scan.cuh"
#include "kernels/common/summary.cuh"
#include "kernels/logits/indexed_row.cuh"
#include "kernels/logits/row_filters.cuh"

namespace kernelmark::detail {

template <class T>
class RejectionSampler {
 public:
  __device__ RejectionSampler(const IndexedRow<T>& row, Weights weights) : row_(row), weights_(weights) {}

  /// `top_k_cut` is read only if that filter is on. If it is off, each summary's mass is relative to its own max.
  __device__ int sample(const RowFilters& filters, Token top_k_cut) const {
    Token cut = past_unmasked();
    float mass = 0;
    if (filters.top_k < row_.cols()) {
      mass = mass_before(cut = top_k_cut);
    } else {
      row_.for_own_summaries([&](SegmentSummary& each) { each.mass *= weights_(each.max); });
      mass = total_mass();
    }
    const float nucleus = filters.top_p * mass;
    if (const Token tighter = filters.min_p_cut(weights_.max); tighter.ranks_before(cut))
      mass = mass_before(cut = tighter);

    float uniform = filters.uniform;
    for (std::uint32_t seed = __float_as_uint(uniform);; uniform = next_uniform(seed)) {
      cut = draw(uniform * mass, cut);
      if (mass <= nucleus) return cut.id;
      mass = mass_before(cut);
      if (mass < nucleus) return cut.id;
    }
  }

 private:
  static constexpr int kWarps = kSampleThreads / kWarpSize;
  static_assert(kMaxSampleCols / kSegmentSize < kWarpSize * kSampleThreads, "a lane for each segment of a thread");

  /// A Weyl sequence through MurmurHash3's finalizer.
  static __device__ float next_uniform(std::uint32_t& seed) {
    std::uint32_t bits = seed += 0x9e3779b9U;
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return static_cast<float>((bits ^ bits >> 16) >> 8) * 0x1p-24F;
  }

  /// The lanes' masses lie end to end. Returns the lane that `position` falls on, never one of mass 0, and makes
  /// `position` relative to it.
  static __device__ int lane_at(float& position, float mass) {
    const float below = __shfl_up_sync(kWholeWarp, scan_lanes(mass), 1);
    const float start = threadIdx.x % kWarpSize == 0 ? 0 : below;
    const unsigned reached = __ballot_sync(kWholeWarp, mass > 0 && start <= position);
    const int lane = reached != 0 ? kWarpSize - 1 - __clz(reached) : __ffs(__ballot_sync(kWholeWarp, mass > 0)) - 1;
    position -= __shfl_sync(kWholeWarp, start, lane);
    return lane;
  }

  static __device__ float* mass_of_warps() {
    __shared__ float masses[kWarps];
    return masses;
  }

  __device__ float mass_of_thread(int thread) const {
    float mass = 0;
    for (int segment = thread; segment < row_.segments(); segment += kSampleThreads)
      mass += row_.summaries[segment].mass;
    return mass;
  }

  __device__ float total_mass() const {
    const float mass = merge_lanes<kWarpSize>(mass_of_thread(threadIdx.x));
    if (threadIdx.x % kWarpSize == 0) mass_of_warps()[threadIdx.x / kWarpSize] = mass;
    __syncthreads();
    return merge_tree<kWarps>(mass_of_warps());
  }

  __device__ float weight_before(Token cut, Token token) const {
    return token.ranks_before(cut) ? weights_(token.logit) : 0;
  }

  /// Leaves each segment's share in its summary.
  __device__ float mass_before(Token cut) const {
    row_.for_own_summaries([](SegmentSummary& each) { each.mass = 0; });
    row_.for_each_reaching(cut.logit, [&](const auto& piece) {
      float mass = 0;
#pragma unroll
      for (int i = 0; i < row_.kPerLane; ++i) mass += weight_before(cut, piece[i]);
      mass = merge_lanes<kSegmentLanes>(mass);
      if (piece.leads) row_.summaries[piece.segment].mass = mass;
    });
    return total_mass();
  }

  /// One warp descends from `position` in the total mass to a warp, a thread, a segment and a token.
  __device__ Token draw(float position, Token cut) const {
    __shared__ Token drawn;
    if (const int lane = threadIdx.x; lane < kWarpSize) {
      const int first_thread = lane_at(position, lane < kWarps ? mass_of_warps()[lane] : 0) * kWarpSize;
      const int thread = first_thread + lane_at(position, mass_of_thread(first_thread + lane));
      const int own = thread + lane * kSampleThreads;
      const int segment =
          thread + lane_at(position, own < row_.segments() ? row_.summaries[own].mass : 0) * kSampleThreads;

      static_assert(kSegmentSize == 2 * kWarpSize);
      const Token even = row_.token(row_.first_id(segment) + 2 * lane);
      const Token odd = row_.token(even.id + 1);
      const float of_even = weight_before(cut, even);
      const float of_odd = weight_before(cut, odd);
      if (lane == lane_at(position, of_even + of_odd))
        drawn = of_even > 0 && (of_odd == 0 || position < of_even) ? even : odd;
    }
    __syncthreads();
    return drawn;
  }

  const IndexedRow<T>& row_;
  Weights weights_;
};

}  // namespace kernelmark::detail
