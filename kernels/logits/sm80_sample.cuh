// Top-k, top-p and min-p sampling that streams each row from memory once, and never sorts it.
//
// The grid has a block for each row, or on Hopper with few rows a cluster along y. The blocks stream their slices, and
// send the max and the mass of every 64 logits to the first block's shared memory (DSMEM). That block alone goes on,
// and reads again only the segments whose max says that they matter: about k of them for top-k (top_k.cuh), and for
// top-p those with a token above the drawn one (rejection.cuh). Rows do not stay on the chip, so all of a batch's are
// in flight at once.
//
// Dynamic shared memory: | SegmentSummary[segments] | the list of segments to visit, uint16[segments] |
#pragma once

#include "kernels/common/row_team.cuh"
#include "kernels/logits/rejection.cuh"
#include "kernels/logits/top_k.cuh"

namespace kernelmark::detail {

/// The mass is relative to the segment's own max, and is left out unless `with_mass`.
template <class Piece>
__device__ __forceinline__ SegmentSummary summarise(const Piece& piece, bool with_mass, float scale) {
  float max = -INFINITY;
#pragma unroll
  for (const float logit : piece.logits.values) max = fmaxf(max, logit);
  max = max_of_lanes<kSegmentLanes>(max);
  if (!with_mass) return {max, 0};
  const Weights weights{fmaxf(max, -FLT_MAX), scale};
  float mass = 0;
#pragma unroll
  for (const float logit : piece.logits.values) mass += weights(logit);
  return {max, merge_lanes<kSegmentLanes>(mass)};
}

/// Every thread gets the token.
template <class T>
__device__ __forceinline__ int draw_token(const IndexedRow<T>& row, const RowFilters& filters) {
  __shared__ float max_of_warps[kSampleThreads / kWarpSize];
  float max_of_thread = -INFINITY;
  row.for_own_summaries([&](const SegmentSummary& each) { max_of_thread = fmaxf(max_of_thread, each.max); });
  const float max_of_warp = max_of_lanes<kWarpSize>(max_of_thread);
  if (threadIdx.x % kWarpSize == 0) max_of_warps[threadIdx.x / kWarpSize] = max_of_warp;
  __syncthreads();
  const Weights weights{max_of_lanes<kWarpSize>(max_of_warps[threadIdx.x % (kSampleThreads / kWarpSize)]),
                        filters.scale()};
  if (weights.max == -INFINITY) return filters.draw_among_equals();

  const float floor = top_k_floor(weights.max, max_of_thread, filters.top_k);
  if (filters.top_k <= kSampleThreads) {
    const int token = draw_from_candidates(row, floor, filters, weights);
    if (token != kTooManyCandidates) return token;
  }
  const Token cut = filters.top_k < row.cols() ? select_top_k(row, floor, filters.top_k) : past_unmasked();
  return RejectionSampler(row, weights).sample(filters, cut);
}

template <class T>
__global__ void __launch_bounds__(kSampleThreads, 2) sample_rows(const SampleArgs a) {
  extern __shared__ SegmentSummary summaries[];
  __shared__ std::uint64_t all_arrived;
  __shared__ RowFilters saved_filters;  // The stream needs their registers.
  const IndexedRow<T> row(static_cast<const T*>(a.logits) + blockIdx.x * a.logits_stride, static_cast<int>(a.cols),
                          summaries);
  const bool in_cluster = gridDim.y > 1;
  const int slice = (row.segments() + gridDim.y - 1) / gridDim.y;
  const int first = blockIdx.y * slice;
  const int count = min(slice, row.segments() - first);
  const std::uint32_t barrier = ptx::shared_address(&all_arrived);

  ptx::wait_and_launch_dependents_if(a.options.pdl);
  if (in_cluster) {
    if (threadIdx.x == 0) {
      row.prefetch(first, count);
      ptx::init_dsmem_barrier(barrier);
    }
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  }
  const RowFilters filters(a, blockIdx.x);
  if (threadIdx.x == 0) saved_filters = filters;
  if (in_cluster) ptx::cluster_wait();

  // Stream and summarise.
  row.for_each(
      count, [=](int i) { return first + i; },
      [&, scale = filters.scale()](const auto& piece) {
        const SegmentSummary summary = summarise(piece, /*with_mass=*/filters.top_k == row.cols(), scale);
        if (piece.leads && blockIdx.y == 0) summaries[piece.segment] = summary;
        if (piece.leads && blockIdx.y > 0) ptx::st_async(summaries + piece.segment, summary, &all_arrived, 0);
      });
  if (blockIdx.y > 0) return;
  if (in_cluster) {
    if (threadIdx.x == 0) ptx::mbarrier_arrive_expect_tx(barrier, (row.segments() - count) * sizeof(SegmentSummary));
    ptx::mbarrier_wait_cluster(barrier, 0);
  }
  __syncthreads();

  // Filter and draw.
  const int token = draw_token(row, saved_filters);
  if (threadIdx.x == 0) a.token_ids[blockIdx.x] = token;
}

}  // namespace kernelmark::detail
