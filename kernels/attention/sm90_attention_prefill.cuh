// Causal FlashAttention forward on Hopper: persistent and warp-specialized.
//
// Grid: a block for each SM, which takes tiles of 128 queries of one head from the tile scheduler.
// Warps: two consumer warpgroups, each with 64 queries, take a step of 128 keys from three producer warps. Heads of 256
// leave registers for 64.
// Shared memory: a pipeline each for Q, K and V, and a tile through which y leaves.
//
// A warpgroup issues P V of one step and Q K^T of the next together, across the end of a tile too, and then does that
// step's softmax while the other warpgroup has the tensor cores (ping-pong). The softmax is short enough for that
// because it keeps a stale maximum: see OnlineSoftmax::weigh_lazily().
#pragma once

#include "kernels/attention/sm90_prefill_loads.cuh"
#include "kernels/common/ptx_mma.cuh"

namespace kernelmark::detail {

inline constexpr int kPrefillThreads = (kPrefillConsumerWarps + 4) * kWarpSize;

/// A consumer's thread.
template <class T, class Shape>
class PrefillConsumer {
  static constexpr bool kVariants = Shape::kVariants;
  static constexpr int kStepKeys = Shape::kStepKeys;
  static constexpr int kVDim = Shape::kVDim;
  static constexpr bool kHoldsQueries = Shape::kRegisterCols == Shape::kDim;

 public:
  __device__ PrefillConsumer(const PrefillParams& p, PrefillShared<Shape>& shared, int warp)
      : p_(p.attention),
        plain_span_(p.plain_span),
        shared_(shared),
        warp_(warp),
        q_(shared.q_pipeline()),
        k_(shared.k_pipeline()),
        v_(shared.v_pipeline()) {}

  __device__ void run() {
    float scores[kStepKeys / 2];
    uint4 weights[kStepKeys / 16];
    TileRows tile = take_queries();
    if (tile.later_steps < 0) return;
    if (warp_ >= 4) pass_tensor_cores();  // The first warpgroup begins.
    await_tensor_cores();
    issue_scores(scores);
    pass_tensor_cores();
    await_scores(scores, tile);

    for (;;) {
      // The diagonal step, which gives each row its first maximum.
      OnlineSoftmax softmax;
      float out[kVDim / 2] = {};
      kVariants ? cap_and_mask(p_, scores, own_tokens(tile)) : mask_future(scores, own_tokens(tile));
      static_cast<void>(softmax.weigh(scores, p_.scale_log2));  // There is nothing to rescale yet.
#pragma unroll
      for (int i = 0; i < kStepKeys / 16; ++i) weights[i] = to_operand<T>(scores + 8 * i);

        // The earlier keys.
#pragma unroll 1
      while (tile.later_steps > 0) {
        --tile.later_steps;
        tile.ahead += kStepKeys;
        await_tensor_cores();
        issue_values(out, weights);
        issue_scores(scores);
        pass_tensor_cores();
        await_values<1>(out);
        await_scores(scores, tile);
        if (kVariants && !is_plain(tile)) [[unlikely]] {
          cap_scores(p_, scores);
          if (tile.ahead < kStepKeys - 1) mask_future(scores, own_tokens(tile));
          if (tile.ahead + kWarpQueries > p_.window) mask_expired(scores, own_tokens(tile), p_.window);
        }
        softmax.weigh_lazily<T>(scores, weights, p_.scale_log2, [&](float2 factor) { rescale(out, factor); });
      }

      // The last values, with the next tile's first scores.
      const TileRows next = take_queries();
      await_tensor_cores();
      if (next.later_steps < 0) {
        issue_values(out, weights);
        if (warp_ < 4) pass_tensor_cores();  // The second has no one to pass them to.
        await_values<0>(out);
        return store(softmax, out, tile);
      }
      issue_values(out, weights);
      issue_scores(scores);
      pass_tensor_cores();
      await_values<1>(out);
      store(softmax, out, tile);
      tile = next;
      await_scores(scores, tile);
    }
  }

 private:
  /// What a consumer must keep of a QueryTile. Its rows are this warp's.
  struct TileRows {
    int later_steps;  ///< After the current one. Negative after the last tile.
    int ahead;        ///< How far the first row's token is past the current step's first key.
    int count;        ///< Of rows that exist.
    int first_row;
    int head;
  };

  __device__ TileRows take_queries() {
    q_.consumer_wait();
    const QueryTile tile = shared_.tile;
    const int first = first_row();
#pragma unroll
    for (int col = 0; col < Shape::kRegisterCols; col += 16)
      queries_[col / 16] = ptx::ldmatrix(shared_.q.fragment(first, col));
    if constexpr (kHoldsQueries) release_queries();
    const int key = tile.first_step<Shape>();
    const unsigned earlier_keys = key - tile.last_step<Shape>(p_);
    return {tile.exists() ? static_cast<int>(earlier_keys / kStepKeys) : -1, tile.first_token + first - key,
            tile.queries_left - first, tile.first_row + first, tile.head};
  }

  /// Of this warp. Wide heads have no registers for the addresses that follow from it, so those are worked out afresh.
  [[nodiscard]] __device__ int first_row() const {
    const std::uint32_t row = warp_ * kWarpQueries;
    return kHoldsQueries ? row : ptx::pinned(row);
  }

  __device__ void release_queries() {
    ptx::fence_proxy_async();  // The TMA overwrites Q once the stage is released.
    q_.consumer_release(q_.stage());
    q_.advance();
  }

  /// Whether the step's scores need neither a mask nor a cap. One comparison tells, as most steps do not.
  [[nodiscard]] __device__ bool is_plain(const TileRows& tile) const {
    return static_cast<unsigned>(tile.ahead - (kStepKeys - 1)) < plain_span_;
  }

  static __device__ int2 own_tokens(const TileRows& tile) {
    const int upper = tile.ahead + threadIdx.x % kWarpSize / 4;
    return {upper, upper + 8};
  }

  // The warpgroups alternate on the tensor cores.
  __device__ void await_tensor_cores() const { ptx::bar_sync(ptx::kFirstFreeBarrier + warp_ / 4, 256); }
  __device__ void pass_tensor_cores() const { ptx::bar_arrive(ptx::kFirstFreeBarrier + 1 - warp_ / 4, 256); }

  /// S = Q K^T
  __device__ void issue_scores(float (&scores)[kStepKeys / 2]) const {
    const auto& stage = shared_.k[k_.stage()];
    const ptx::MatrixDescriptor keys = stage.k_major();
    const ptx::MatrixDescriptor queries = shared_.q.k_major(warp_ / 4 * kPrefillQueries / 2);
    k_.consumer_wait();
    ptx::wgmma_fence();
#pragma unroll
    for (int col = 0; col < Shape::kRegisterCols; col += 16)
      ptx::wgmma<T, kStepKeys, false>(scores, queries_[col / 16], keys + stage.bytes_to_col(col), col > 0);
#pragma unroll
    for (int col = Shape::kRegisterCols; col < Shape::kDim; col += 16)
      ptx::wgmma<T, kStepKeys>(scores, queries + shared_.q.bytes_to_col(col), keys + stage.bytes_to_col(col), true);
    ptx::wgmma_commit();
  }

  /// O += P V
  __device__ void issue_values(float (&out)[kVDim / 2], const uint4 (&weights)[kStepKeys / 16]) const {
    const auto& stage = shared_.v[v_.stage()];
    const ptx::MatrixDescriptor values = stage.mn_major();
#pragma unroll
    for (float& sum : out) ptx::compute_now(sum);
    v_.consumer_wait();
    ptx::wgmma_fence();
#pragma unroll
    for (int key = 0; key < kStepKeys; key += 16)
      ptx::wgmma<T, kVDim, true>(out, weights[key / 16], values + key * stage.kRowBytes, true);
    ptx::wgmma_commit();
  }

  __device__ void await_scores(float (&scores)[kStepKeys / 2], const TileRows& tile) {
    ptx::wgmma_wait_for<0>(scores);
    release(k_);
    if (!kHoldsQueries && tile.later_steps == 0) release_queries();
  }

  template <int kStillInFlight>
  __device__ void await_values(float (&out)[kVDim / 2]) {
    ptx::wgmma_wait_for<kStillInFlight>(out);
    release(v_);
  }

  static __device__ void release(PrefillPipeline& pipeline) {
    if (ptx::elect_one()) pipeline.consumer_release(pipeline.stage());
    pipeline.advance();
  }

  /// Through this warp's rows of a tile in shared memory, so that whole lines leave at once.
  __device__ void store(const OnlineSoftmax& softmax, float (&out)[kVDim / 2], const TileRows& tile) const {
    constexpr int kVectors = Shape::kStoreCols / 8;
    const int lane = threadIdx.x % kWarpSize;
    const int first = first_row();
    const auto factor = [&](int half) {
      const int row = lane / 4 + 8 * half;
      if constexpr (!kVariants) return ptx::reciprocal(softmax.state(half).sum);
      return finish_query(p_, softmax.state(half), tile.first_row + row, tile.head, lane % 4 == 0 && row < tile.count);
    };
    rescale(out, {factor(0), factor(1)});
    T* const y = row_of(static_cast<T*>(p_.y), tile.first_row, p_.y_stride) + tile.head * p_.v.dim;
#pragma unroll
    for (int first_col = 0; first_col < kVDim; first_col += Shape::kStoreCols) {
      if (first_col > 0) __syncwarp();
#pragma unroll
      for (int col = 0; col < Shape::kStoreCols; col += 16) {
        const uint4 words = to_operand<T>(out + (first_col + col) / 2);
        ptx::stmatrix(shared_.y.fragment(first, col), &words.x);
      }
      __syncwarp();
      const int col = first_col + lane % kVectors * 8;
#pragma unroll
      for (int i = 0; i < kWarpQueries; i += kWarpSize / kVectors) {
        const int row = i + lane / kVectors;
        ptx::store_if(row < tile.count && col < p_.v.dim, reinterpret_cast<uint4*>(row_of(y, row, p_.y_stride) + col),
                      shared_.y.at(first + row, lane % kVectors));
      }
    }
  }

  const AttentionParams& p_;
  const unsigned& plain_span_;
  PrefillShared<Shape>& shared_;
  int warp_;
  PrefillPipeline q_;
  PrefillPipeline k_;
  PrefillPipeline v_;
  uint4 queries_[Shape::kRegisterCols / 16];
};

template <class T, class Shape>
__global__ void __launch_bounds__(kPrefillThreads, 1) attention_prefill(const __grid_constant__ PrefillParams p) {
  extern __shared__ __align__(1024) char bytes[];
  auto& shared = *reinterpret_cast<PrefillShared<Shape>*>(bytes);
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
    if (warp == kPrefillConsumerWarps + 1) load_cache<false>(p, shared, shared.k);
    if (warp == kPrefillConsumerWarps + 2) load_cache<true>(p, shared, shared.v);
  } else {
    ptx::setmaxnreg_inc<232>();
    PrefillConsumer<T, Shape>(p, shared, warp).run();
  }
}

}  // namespace kernelmark::detail
