// Absorbed multi-head latent attention (MLA) on Hopper, for more query rows than one mma.sync has. With 128 heads it is
// bound by the tensor cores.
//
// Grid: (sequences or stream-K's workers, x KV heads x tiles of 64 rows) x splits.
// Warps: 64 rows of 512 sums fill two warpgroups' registers, so the work is specialized. The score warpgroup does
// S = Q K^T and the softmax, two output warpgroups each do half the columns of O += P V, and a producer warp loads.
// One step's softmax then runs beside the P V of the step before.
// Shared memory: Q, and two stages of 64 keys.
#pragma once

#include "kernels/attention/sm90_mla_loads.cuh"
#include "kernels/common/ptx_mma.cuh"

namespace kernelmark::detail {

inline constexpr int kLatentThreads = 4 * kWarpgroupThreads;

using LatentRows = RowTile<kLatentSide>;

/// The first of a warp's 16 rows of an MMA, and the upper of a lane's two.
__device__ __forceinline__ int first_row_of_warp() {
  return threadIdx.x % kWarpgroupThreads / kWarpSize * kWarpQueries;
}
__device__ __forceinline__ int upper_row_of_lane() { return first_row_of_warp() + threadIdx.x % kWarpSize / 4; }

/// The block's row that lies in a row of the MMAs. They are dealt out to the warps, so that all share the stores of
/// few.
__device__ __forceinline__ int dealt_row(int mma_row) { return mma_row % kWarpQueries * 4 + mma_row / kWarpQueries; }

/// A thread of the score warpgroup, which is the block's first.
template <class T>
class LatentScores {
 public:
  __device__ LatentScores(const DecodeParams& d, LatentShared& shared, const LatentRows& rows)
      : d_(d), p_(d.attention), shared_(shared), rows_(rows), pipeline_(shared.pipeline()) {}

  __device__ void attend(const KvSplit& split) {
    load_queries(split.sequence);
    const int upper = upper_row_of_lane();
    const int2 tokens{rows_.token_of(dealt_row(upper), split.length),
                      rows_.token_of(dealt_row(upper + 8), split.length)};
    OnlineSoftmax softmax;
    int token = split.first;
    do {
      LatentTile& stage = shared_.stages[pipeline_.stage()];
      float scores[kLatentSide / 2];
      find_scores(stage, scores);
      const int keys = split.length - token;
      if (keys - p_.queries < kLatentSide - 1) mask_future(scores, {tokens.x - token, tokens.y - token});

      uint4 weights[kLatentSide / 16];
      float2 before{1, 1};
      softmax.weigh_lazily<T>(scores, weights, p_.scale_log2, [&](float2 factor) { before = factor; });
      token += split.hop;
      const float2 after = token < split.end ? float2{} : float2{finish(split, softmax, 0), finish(split, softmax, 1)};

      // Hand over. What lies past the sequence's end may be NaN, which a weight of 0 would not cancel.
      ptx::warpgroup_sync(0);
#pragma unroll
      for (int i = 0; i < kLatentSide / 16; ++i)
        ptx::stmatrix(stage.fragment(first_row_of_warp(), kMaxLatentDim + 16 * i), &weights[i].x);
      if (threadIdx.x % 4 == 0) {
        shared_.factors[pipeline_.stage()][upper] = {before.x, after.x};
        shared_.factors[pipeline_.stage()][upper + 8] = {before.y, after.y};
      }
      stage.clear_rows<kWarpgroupThreads, kMaxLatentDim / kPanelCols>(max(keys, 0), kLatentSide, threadIdx.x);
      ptx::fence_proxy_async();
      ptx::mbarrier_arrive(pipeline_.full_barrier());
      pipeline_.advance();
    } while (token < split.end);
  }

 private:
  /// Rows may come from several queries, which no one box of the TMA would cover.
  __device__ void load_queries(int sequence) {
    constexpr int kRowsAtOnce = kWarpgroupThreads / 8;
#pragma unroll 1
    for (int first = 0; first < kLatentSide; first += kRowsAtOnce) {
      const int row = first + threadIdx.x / 8;
      const T* query = rows_.query_of<T>(sequence, min(dealt_row(row), rows_.count - 1));
#pragma unroll
      for (int panel = 0; panel < LatentTile::kPanels; ++panel) {
        const int vector = 8 * panel + threadIdx.x % 8;
        ptx::cp_async(ptx::shared_address(&shared_.q.at(row, vector)), query + 8 * vector,
                      dealt_row(row) < rows_.count && 8 * vector < p_.k.dim);
      }
    }
    ptx::cp_async_commit();
    if (threadIdx.x < rows_.count) prefetch_finish(p_, rows_[threadIdx.x].head);
    ptx::cp_async_wait<0>();
    ptx::fence_proxy_async();
    ptx::warpgroup_sync(0);
  }

  __device__ void find_scores(const LatentTile& stage, float (&scores)[kLatentSide / 2]) const {
    constexpr int kPartCols = LatentShared::kPartPanels * kPanelCols;
    const ptx::MatrixDescriptor queries = shared_.q.k_major();
    const ptx::MatrixDescriptor keys = stage.k_major();
#pragma unroll
    for (int part = 0; part < LatentShared::kParts; ++part) {
      ptx::mbarrier_wait_cluster(shared_.landed(pipeline_.stage(), part), pipeline_.phase());
      ptx::wgmma_fence();
#pragma unroll
      for (int col = part * kPartCols; col < (part + 1) * kPartCols; col += 16) {
        const int bytes = LatentTile::bytes_to_col(col);
        ptx::wgmma<T, kLatentSide>(scores, queries + bytes, keys + bytes, col > 0);
      }
      ptx::wgmma_commit();
    }
    ptx::wgmma_wait_for<0>(scores);
  }

  /// Returns what turns the row's sums into y, or stores its partial state.
  __device__ float finish(const KvSplit& split, const OnlineSoftmax& softmax, int half) const {
    const SoftmaxState state = softmax.state(half);
    const int own = dealt_row(upper_row_of_lane() + 8 * half);
    if (own >= rows_.count || threadIdx.x % 4 != 0) return 0;
    const QueryRow row = rows_[own];
    if (split.slot == KvSplit::kWhole)
      return finish_query(p_, state, split.sequence * p_.queries + row.query, row.head, /*writes_lse=*/true);
    d_.partials.softmaxes[partial_row(d_, split.slot, row)] = state;
    return 1;
  }

  const DecodeParams& d_;
  const AttentionParams& p_;
  LatentShared& shared_;
  const LatentRows& rows_;
  LatentPipeline pipeline_;
};

/// A thread of an output warpgroup.
template <class T>
class LatentOutput {
  static constexpr int kCols = kMaxLatentDim / 2;
  static constexpr int kMmaCols = 128;

 public:
  __device__ LatentOutput(const LatentParams& p, LatentShared& shared, int side)
      : d_(p.decode), shared_(shared), first_col_(side * kCols), pipeline_(shared.pipeline()) {
    pipeline_.release_to_if(p.paired && threadIdx.x % kWarpSize == 0, ptx::cluster_rank() ^ 1);
  }

  __device__ void attend(const KvSplit& split) {
    float out[kCols / 2] = {};
    float2 after;
    int token = split.first;
    do {
      LatentTile& stage = shared_.stages[pipeline_.stage()];
      pipeline_.consumer_wait();
      const RowFactors upper = shared_.factors[pipeline_.stage()][upper_row_of_lane()];
      const RowFactors lower = shared_.factors[pipeline_.stage()][upper_row_of_lane() + 8];
      uint4 weights[kLatentSide / 16];
#pragma unroll
      for (int i = 0; i < kLatentSide / 16; ++i)
        weights[i] = ptx::ldmatrix(stage.fragment(first_row_of_warp(), kMaxLatentDim + 16 * i));
      if (__any_sync(kWholeWarp, upper.before != 1 || lower.before != 1)) rescale(out, {upper.before, lower.before});
      after = {upper.after, lower.after};

      add_values(stage, weights, out);
      pipeline_.consumer_release(pipeline_.stage());
      pipeline_.consumer_release_remote(pipeline_.stage());
      pipeline_.advance();
      token += split.hop;
    } while (token < split.end);
    store(split, out, after);
  }

 private:
  __device__ void add_values(const LatentTile& stage, const uint4 (&weights)[kLatentSide / 16],
                             float (&out)[kCols / 2]) const {
    const ptx::MatrixDescriptor values = stage.mn_major(first_col_ / kPanelCols);
#pragma unroll
    for (float& sum : out) ptx::compute_now(sum);
    ptx::wgmma_fence();
#pragma unroll
    for (int key = 0; key < kLatentSide; key += 16) {
#pragma unroll
      for (int col = 0; col < kCols; col += kMmaCols) {
        ptx::wgmma<T, kMmaCols, true>(reinterpret_cast<float(&)[kMmaCols / 2]>(out[col / 2]), weights[key / 16],
                                      values + (LatentTile::bytes_to_col(col) + key * LatentTile::kRowBytes), true);
      }
    }
    ptx::wgmma_commit();
    ptx::wgmma_wait_for<0>(out);
  }

  __device__ void store(const KvSplit& split, float (&out)[kCols / 2], float2 factor) const {
    const AttentionParams& p = d_.attention;
    const LatentRows rows(d_);
    const bool is_odd = threadIdx.x % 2 == 1;
    const int own_item = first_col_ / 4 + 2 * is_odd + threadIdx.x % 4 / 2;
    rescale(out, factor);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = dealt_row(upper_row_of_lane() + 8 * half);
      if (dealt_row(first_row_of_warp() + 8 * half) >= rows.count) continue;
      // Neighbouring lanes swap a pair of each 16 columns, so that each has an item, and stores fill their sectors.
      const auto for_each_item = [&](const auto& pack, auto* items) {
#pragma unroll
        for (int col = 0; col < kCols; col += 16) {
          const auto left = pack(out + col / 2 + 2 * half);
          const auto right = pack(out + col / 2 + 2 * half + 4);
          const auto other = __shfl_xor_sync(kWholeWarp, is_odd ? left : right, 1);
          if (own < rows.count && first_col_ + col < p.v.dim)
            items[own_item + col / 4] = {is_odd ? other : left, is_odd ? right : other};
        }
      };
      if (split.slot == KvSplit::kWhole) {
        for_each_item([](const float* pair) { return Word<T>::pack(pair); },
                      reinterpret_cast<uint2*>(result_of<T>(p, split.sequence, rows[own])));
      } else {
        for_each_item(
            [](const float* pair) {
              return bit_cast<unsigned long long>(float2{pair[0], pair[1]});
            },
            reinterpret_cast<ulonglong2*>(d_.partials.outs) +
                partial_row(d_, split.slot, rows[own]) * d_.items_per_row.value());
      }
    }
  }

  const DecodeParams& d_;
  LatentShared& shared_;
  int first_col_;
  LatentPipeline pipeline_;
};

template <class T, class Scheduler>
__global__ void __launch_bounds__(kLatentThreads, 1) mla_decode(const __grid_constant__ LatentParams p) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)  // Without setmaxnreg the sums would spill.
  extern __shared__ __align__(1024) char bytes[];
  auto& shared = *reinterpret_cast<LatentShared*>(bytes);
  const int warp = ptx::warp_uniform(threadIdx.x / kWarpSize);
  if (warp == 0 && ptx::elect_one()) {
    ptx::prefetch_tensor_map(p.cache);
    shared.init_barriers(p.paired);
  }
  __syncthreads();
  if (p.paired) ptx::cluster_sync_relaxed();
  if (p.decode.attention.pdl) ptx::griddepcontrol_wait();
  ptx::launch_dependents();
  const LatentRows rows(p.decode);
  Scheduler scheduler(p.decode, rows.lane);

  if (warp < 4) {
    ptx::setmaxnreg_dec<104>();
    LatentScores<T> scores(p.decode, shared, rows);
    while (scheduler.has_next()) scores.attend(scheduler.next());
  } else if (warp < 4 + LatentShared::kOutputWarps) {
    ptx::setmaxnreg_inc<184>();
    LatentOutput<T> output(p, shared, warp / 4 - 1);
    while (scheduler.has_next()) output.attend(scheduler.next());
  } else {
    ptx::setmaxnreg_dec<40>();
    if (warp % 4 == 0) load_latents(p, shared, rows.kv_head, scheduler);
    if constexpr (Scheduler::kPersistent) {
      if (threadIdx.x == kLatentThreads - 1 && rows.is_first()) scheduler.publish();
    }
  }
#endif
}

}  // namespace kernelmark::detail
