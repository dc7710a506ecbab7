// The causal prefill on Hopper. A block stays on its SM and walks tiles of 128 queries; each of two warpgroups keeps 64
// of them in registers, and takes 128 keys a step.
//
// The softmax of a step takes half as long as its two products, so it must run under other products. A warpgroup starts
// the scores of one step together with the values of the step before, and weighs the former while the latter run. The
// two warpgroups fall out of step by themselves, and fill each other's gaps: barriers to make them take turns cost 3%.
#pragma once

#include "kernels/attention/online_softmax.cuh"
#include "kernels/attention/sm90_prefill_loads.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/common/ptx_wgmma.cuh"

namespace kernelmark::detail {

inline constexpr int kPrefillThreads = (kPrefillConsumerWarps + 4) * kWarpSize;

/// A consumer's thread.
template <class T, int kDim>
class PrefillConsumer {
  using Tile = SwizzledTile<kDim>;

 public:
  __device__ PrefillConsumer(const AttentionParams& p, PrefillShared<kDim>& shared, int warp)
      : p_(p), shared_(shared), warp_(warp) {}

  __device__ void run() {
    for (unsigned tiles = 0;; ++tiles) {
      shared_.q_ring.await_data(tiles);
      const QueryTile tile = shared_.tile;
      if (tile.level < 0) return;
#pragma unroll
      for (int step = 0; step < kDim / 16; ++step) queries_[step] = ptx::ldmatrix(fragment(shared_.q, step));
      ptx::fence_proxy_async();  // The TMA overwrites Q once the stage is released.
      shared_.q_ring.release(tiles);

      OnlineSoftmax<kDim> rows;
      attend(rows, tile.level);
      store(rows, tile);
    }
  }

 private:
  __device__ void attend(OnlineSoftmax<kDim>& rows, int level) {
    float scores[kPrefillSide / 2];
    uint4 weights[kPrefillSide / 16];
    const auto round_weights = [&] {
#pragma unroll
      for (int i = 0; i < kPrefillSide / 16; ++i) weights[i] = to_operand<T>(scores + 8 * i);
    };

    // The diagonal.
    start_scores(scores, turn_);
    ptx::wgmma_wait_for<0>(scores);
    shared_.k_ring.release(turn_);
    const int seen = warp_ * kWarpQueries + threadIdx.x % kWarpSize / 4 + 1;
    mask_scores(scores, seen, seen + 8);
    static_cast<void>(rows.weigh(scores, p_.scale_log2));  // There is nothing to rescale yet.
    round_weights();

    // The keys that every query sees.
#pragma unroll 1
    for (int step = 0; step < level; ++step, ++turn_) {
      start_scores(scores, turn_ + 1);
      start_values(rows.out, weights);
      ptx::wgmma_wait_for<1>(scores);
      shared_.k_ring.release(turn_ + 1);
      const float2 factor = rows.weigh(scores, p_.scale_log2);
#pragma unroll
      for (int i = 0; i < kPrefillSide / 2; ++i) ptx::compute_now(scores[i]);
      // Here, this wait keeps the assembler from moving the next one ahead of the softmax. Narrow heads' values are
      // through so soon that they are better off with the move.
      if (kDim > 64 && step + 1 < level) shared_.k_ring.await_data(turn_ + 2);
      ptx::wgmma_wait_for<0>(rows.out);
      shared_.v_ring.release(turn_);
      rows.rescale(factor);
      round_weights();
    }

    start_values(rows.out, weights);
    ptx::wgmma_wait_for<0>(rows.out);
    shared_.v_ring.release(turn_++);
  }

  __device__ void start_scores(float (&scores)[kPrefillSide / 2], unsigned turn) const {
    const std::uint64_t keys = ptx::k_major_descriptor(ptx::shared_address(shared_.k + turn % shared_.kStages));
    shared_.k_ring.await_data(turn);
    ptx::wgmma_fence();
#pragma unroll
    for (int col = 0; col < kDim; col += 16) {
      const int bytes = col / kPanelCols * Tile::kPanelBytes + col % kPanelCols * sizeof(T);
      ptx::wgmma<T, kPrefillSide, false>(scores, queries_[col / 16], keys + (bytes >> 4), col > 0);
    }
    ptx::wgmma_commit();
  }

  __device__ void start_values(float (&out)[kDim / 2], const uint4 (&weights)[kPrefillSide / 16]) const {
    const std::uint64_t values =
        ptx::mn_major_descriptor(ptx::shared_address(shared_.v + turn_ % shared_.kStages), Tile::kPanelBytes);
#pragma unroll
    for (int i = 0; i < kDim / 2; ++i) ptx::compute_now(out[i]);
    shared_.v_ring.await_data(turn_);
    ptx::wgmma_fence();
#pragma unroll
    for (int key = 0; key < kPrefillSide; key += 16)
      ptx::wgmma<T, kDim, true>(out, weights[key / 16], values + (key * kPanelCols * sizeof(T) >> 4), true);
    ptx::wgmma_commit();
  }

  /// Through this warp's rows of a tile in shared memory, so that whole lines leave at once.
  __device__ void store(OnlineSoftmax<kDim>& rows, const QueryTile& tile) const {
    constexpr int kVectors = kDim / 8;
    rows.normalise();
#pragma unroll
    for (int step = 0; step < kDim / 16; ++step) {
      const uint4 words = to_operand<T>(rows.out + 8 * step);
      ptx::stmatrix(fragment(shared_.y, step), &words.x);
    }
    __syncwarp();
    const int vector = threadIdx.x % kVectors;
    const int first_query = tile.level * kPrefillSide;
#pragma unroll
    for (int i = 0; i < kWarpQueries; i += kWarpSize / kVectors) {
      const int row = warp_ * kWarpQueries + i + threadIdx.x % kWarpSize / kVectors;
      T* y = row_of(static_cast<T*>(p_.y), tile.first_row + first_query + row, p_.y_stride) + tile.head * kDim;
      ptx::store_if(first_query + row < tile.length, reinterpret_cast<uint4*>(y) + vector, shared_.y.at(row, vector));
    }
  }

  /// This lane's address for 16 columns of the warp's rows.
  __device__ std::uint32_t fragment(Tile& tile, int step) const {
    return ptx::shared_address(
        &tile.at(warp_ * kWarpQueries + threadIdx.x % 16, 2 * step + threadIdx.x % kWarpSize / 16));
  }

  const AttentionParams& p_;
  PrefillShared<kDim>& shared_;
  int warp_;
  unsigned turn_ = 0;  // Of the values that are next.
  uint4 queries_[kDim / 16];
};

template <class T, int kDim>
__global__ void __launch_bounds__(kPrefillThreads, 1) attention_prefill(const __grid_constant__ PrefillParams p) {
  extern __shared__ __align__(1024) char bytes[];
  auto& shared = *reinterpret_cast<PrefillShared<kDim>*>(bytes);
  const int warp = __shfl_sync(kWholeWarp, threadIdx.x / kWarpSize, 0);
  if (warp < 3 && ptx::elect_one()) {
    ptx::prefetch_tensor_map(warp == 0 ? p.q : warp == 1 ? p.k : p.v);
    if (warp == 0) ptx::mbarrier_init(ptx::shared_address(&shared.ragged_values), 1);
    warp == 0 ? shared.q_ring.init() : (warp == 1 ? shared.k_ring : shared.v_ring).init();
    ptx::fence_mbarrier_init();
  }
  __syncthreads();
  ptx::wait_and_launch_dependents_if(p.attention.pdl);

  if (warp >= kPrefillConsumerWarps) {
    ptx::setmaxnreg_dec<40>();
    if (warp == kPrefillConsumerWarps) load_queries(p, shared);
    if (warp == kPrefillConsumerWarps + 1) load_cache<false>(p, shared);
    if (warp == kPrefillConsumerWarps + 2) load_cache<true>(p, shared);
  } else {
    ptx::setmaxnreg_inc<232>();
    PrefillConsumer<T, kDim>(p.attention, shared, warp).run();
  }
}

}  // namespace kernelmark::detail
