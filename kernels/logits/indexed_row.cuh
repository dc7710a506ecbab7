// A row of logits with each segment's max and mass in shared memory. The likeliest tokens can then be visited again
// without reading the rest of the row.
#pragma once

#include <cstdint>

#include "kernels/logits/segmented_row.cuh"

namespace kernelmark::detail {

struct alignas(8) SegmentSummary {
  float max;
  float mass;  ///< The sum of its tokens' weights.
};

/// For each segment: its summary, and its place in the list of those to visit.
inline constexpr int kSharedBytesPerSegment = sizeof(SegmentSummary) + sizeof(std::uint16_t);

/// A token's unnormalised probability: e^((logit - max) / temperature).
struct Weights {
  float max;    ///< Never -inf, so that a masked token weighs 0.
  float scale;  ///< log2(e) / temperature

  /// fminf() turns the NaN of inf - inf into 0.
  __device__ float operator()(float logit) const { return ptx::exp2(fminf((logit - max) * scale, 0.0F)); }
};

template <class T>
class IndexedRow : public SegmentedRow<T> {
 public:
  SegmentSummary* const summaries;

  __device__ IndexedRow(const T* row, int cols, SegmentSummary* shared)
      : SegmentedRow<T>(row, cols), summaries(shared) {}

  /// Calls `visit(summary)` on this thread's segments, which lie kSampleThreads apart.
  template <class Visit>
  __device__ void for_own_summaries(const Visit& visit) const {
    for (int segment = threadIdx.x; segment < this->segments(); segment += kSampleThreads) visit(summaries[segment]);
  }

  /// The block reads again the segments that have a logit of `floor` or more, in no fixed order. There is a barrier
  /// before the first visit, and one after the last.
  template <class Visit>
  __device__ void for_each_reaching(float floor, const Visit& visit) const {
    __shared__ int listed;
    auto* const list = reinterpret_cast<std::uint16_t*>(summaries + this->segments());
    if (threadIdx.x == 0) listed = 0;
    __syncthreads();
    for_own_summaries([&](const SegmentSummary& each) {
      if (each.max >= floor) list[atomicAdd(&listed, 1)] = static_cast<std::uint16_t>(&each - summaries);
    });
    __syncthreads();
    this->for_each(
        listed, [=](int i) { return int{list[i]}; }, visit);
    __syncthreads();
  }
};

}  // namespace kernelmark::detail
