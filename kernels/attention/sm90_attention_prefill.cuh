// Causal FlashAttention forward on Hopper: persistent and warp-specialized.
//
// Grid: a block for each SM, which takes tiles of 128 queries of one head from the tile scheduler.
// Warps: two consumer warpgroups, each with 64 queries in registers, take 128 keys a step from three producer warps.
// Shared memory: a pipeline each for Q, K and V, and a tile through which y leaves.
//
// A warpgroup issues P V of one step and Q K^T of the next together, across the end of a tile too, and then does that
// step's softmax while the other warpgroup has the tensor cores (ping-pong). The softmax is short enough for that
// because it keeps a stale maximum: see OnlineSoftmax::weigh_lazily().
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
      : p_(p),
        shared_(shared),
        warp_(warp),
        q_(shared.q_pipeline()),
        k_(shared.k_pipeline()),
        v_(shared.v_pipeline()) {}

  __device__ void run() {
    float scores[kPrefillSide / 2];
    uint4 weights[kPrefillSide / 16];
    TileRows tile = take_queries();
    if (tile.level < 0) return;
    if (warp_ >= 4) pass_tensor_cores();  // The first warpgroup begins.
    await_tensor_cores();
    issue_scores(scores);
    pass_tensor_cores();
    await_scores(scores);

    for (;;) {
      // The diagonal step, which gives each row its first maximum.
      OnlineSoftmax<kDim> rows;
      const int seen = warp_ * kWarpQueries + threadIdx.x % kWarpSize / 4 + 1;
      mask_scores(scores, seen, seen + 8);
      static_cast<void>(rows.weigh(scores, p_.scale_log2));  // There is nothing to rescale yet.
#pragma unroll
      for (int i = 0; i < kPrefillSide / 16; ++i) weights[i] = to_operand<T>(scores + 8 * i);

        // The keys that every query sees.
#pragma unroll 1
      for (int step = 0; step < tile.level; ++step) {
        await_tensor_cores();
        issue_values(rows.out, weights);
        issue_scores(scores);
        pass_tensor_cores();
        await_values<1>(rows.out);
        await_scores(scores);
        rows.template weigh_lazily<T>(scores, weights, p_.scale_log2);
      }

      // The last values, with the next tile's first scores.
      const TileRows next = take_queries();
      await_tensor_cores();
      if (next.level < 0) {
        issue_values(rows.out, weights);
        if (warp_ < 4) pass_tensor_cores();  // The second has no one to pass them to.
        await_values<0>(rows.out);
        return store(rows, tile);
      }
      issue_values(rows.out, weights);
      issue_scores(scores);
      pass_tensor_cores();
      await_values<1>(rows.out);
      store(rows, tile);
      await_scores(scores);
      tile = next;
    }
  }

 private:
  /// What a consumer must keep of a QueryTile.
  struct TileRows {
    int level;
    int count;  ///< That exist, from this warp's first on.
    T* y;       ///< Of that row.
  };

  __device__ TileRows take_queries() {
    q_.consumer_wait();
    const QueryTile tile = shared_.tile;
#pragma unroll
    for (int step = 0; step < kDim / 16; ++step) queries_[step] = ptx::ldmatrix(fragment(shared_.q, step));
    ptx::fence_proxy_async();  // The TMA overwrites Q once the stage is released.
    q_.consumer_release(q_.stage());
    q_.advance();
    const int first = tile.level * kPrefillSide + warp_ * kWarpQueries;
    return {tile.level, tile.length - first,
            row_of(static_cast<T*>(p_.y), tile.first_row + first, p_.y_stride) + tile.head * kDim};
  }

  // The warpgroups alternate on the tensor cores.
  __device__ void await_tensor_cores() const { ptx::bar_sync(ptx::kFirstFreeBarrier + warp_ / 4, 256); }
  __device__ void pass_tensor_cores() const { ptx::bar_arrive(ptx::kFirstFreeBarrier + 1 - warp_ / 4, 256); }

  /// S = Q K^T
  __device__ void issue_scores(float (&scores)[kPrefillSide / 2]) const {
    const ptx::MatrixDescriptor keys = ptx::k_major_descriptor(ptx::shared_address(shared_.k + k_.stage()));
    k_.consumer_wait();
    ptx::wgmma_fence();
#pragma unroll
    for (int col = 0; col < kDim; col += 16) {
      const int bytes = col / kPanelCols * Tile::kPanelBytes + col % kPanelCols * sizeof(T);
      ptx::wgmma<T, kPrefillSide, false>(scores, queries_[col / 16], keys + bytes, col > 0);
    }
    ptx::wgmma_commit();
  }

  /// O += P V
  __device__ void issue_values(float (&out)[kDim / 2], const uint4 (&weights)[kPrefillSide / 16]) const {
    const ptx::MatrixDescriptor values =
        ptx::mn_major_descriptor(ptx::shared_address(shared_.v + v_.stage()), Tile::kPanelBytes);
#pragma unroll
    for (int i = 0; i < kDim / 2; ++i) ptx::compute_now(out[i]);
    v_.consumer_wait();
    ptx::wgmma_fence();
#pragma unroll
    for (int key = 0; key < kPrefillSide; key += 16)
      ptx::wgmma<T, kDim, true>(out, weights[key / 16], values + key * kPanelCols * sizeof(T), true);
    ptx::wgmma_commit();
  }

  __device__ void await_scores(float (&scores)[kPrefillSide / 2]) {
    ptx::wgmma_wait_for<0>(scores);
    release(k_);
  }

  template <int kStillInFlight>
  __device__ void await_values(float (&out)[kDim / 2]) {
    ptx::wgmma_wait_for<kStillInFlight>(out);
    release(v_);
  }

  static __device__ void release(PrefillPipeline& pipeline) {
    if (ptx::elect_one()) pipeline.consumer_release(pipeline.stage());
    pipeline.advance();
  }

  /// Through this warp's rows of a tile in shared memory, so that whole lines leave at once.
  __device__ void store(OnlineSoftmax<kDim>& rows, const TileRows& tile) const {
    constexpr int kVectors = kDim / 8;
    rows.normalise();
#pragma unroll
    for (int step = 0; step < kDim / 16; ++step) {
      const uint4 words = to_operand<T>(rows.out + 8 * step);
      ptx::stmatrix(fragment(shared_.y, step), &words.x);
    }
    __syncwarp();
    const int vector = threadIdx.x % kVectors;
#pragma unroll
    for (int i = 0; i < kWarpQueries; i += kWarpSize / kVectors) {
      const int row = i + threadIdx.x % kWarpSize / kVectors;
      ptx::store_if(row < tile.count, reinterpret_cast<uint4*>(row_of(tile.y, row, p_.y_stride)) + vector,
                    shared_.y.at(warp_ * kWarpQueries + row, vector));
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
  PrefillPipeline q_;
  PrefillPipeline k_;
  PrefillPipeline v_;
  uint4 queries_[kDim / 16];
};

template <class T, int kDim>
__global__ void __launch_bounds__(kPrefillThreads, 1) attention_prefill(const __grid_constant__ PrefillParams p) {
  extern __shared__ __align__(1024) char bytes[];
  auto& shared = *reinterpret_cast<PrefillShared<kDim>*>(bytes);
  const int warp = ptx::warp_uniform(threadIdx.x / kWarpSize);
  if (warp < 3 && ptx::elect_one()) {
    ptx::prefetch_tensor_map(warp == 0 ? p.q : warp == 1 ? p.k : p.v);
    shared.init_barriers(warp);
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
