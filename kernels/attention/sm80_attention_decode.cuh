// Split-KV decode attention (FlashDecoding), where the time is that of reading the cache once.
//
// Grid: (sequences or stream-K's workers, x KV heads x blocks per group) x splits.
// Warps: all alike, lanes x warps. The query heads of a GQA group are the rows of an MMA, so a KV head is read once for
// all of them. Each warp takes its own keys of a block's step. A head of more than 128 columns, such as MLA's latent,
// has a team of warps: each takes a slice of the columns, and they add up their scores.
// Shared memory: the queries; a cp.async pipeline for each warp, so that none waits for another; then the teams'
// scores; then the states from the cluster.
//
// The warps of a block merge their partial states through shared memory, and on Hopper the blocks of a cluster through
// DSMEM. Any others go through the workspace and a second kernel. Each merge has a fixed order.
#pragma once

#include "kernels/attention/decode_scheduler.cuh"
#include "kernels/attention/sm80_warp_attention.cuh"
#include "kernels/common/ptx_cluster.cuh"

namespace kernelmark::detail {

template <class Slice>
struct DecodeShared {
  static constexpr int kTiles = tiles_per_step(Slice::kFp8);
  static constexpr int kStageBytes = kTiles * Slice::kTileBytes;
  static constexpr int kStages = SplitDecode::kStages;

  /// A warp's pipeline stages, and once those are spent its partial states.
  union OfWarp {
    char stages[kStages][kStageBytes];
    struct {
      SoftmaxState softmax[kWarpQueries];
      alignas(16) float out[kWarpQueries][Slice::kDim + 8];  // Padded against bank conflicts.
    } states;
  };

  /// A warp's share of its team's scores. Steps alternate between two, so one barrier a step is enough.
  using Scores = Floats<4>[2][2 * kTiles][kWarpSize];

  /// Of all but the states from the cluster.
  static constexpr int bytes(int warps, int team) {
    return warps * (sizeof(OfWarp) + (team > 1 ? sizeof(Scores) : 0)) + team * sizeof(StagedQueries<Slice>);
  }

  __device__ DecodeShared(char* base, int team)
      : queries(reinterpret_cast<StagedQueries<Slice>*>(base)),
        of_warps(reinterpret_cast<OfWarp*>(queries + team)),
        scores(reinterpret_cast<Scores*>(of_warps + blockDim.y)),
        received(reinterpret_cast<PartialState*>(base + bytes(blockDim.y, team))) {}

  StagedQueries<Slice>* queries;  ///< [slices]
  OfWarp* of_warps;
  Scores* scores;
  PartialState* received;  ///< [sender][item]
};

/// A thread of the decode kernel.
template <class Slice>
class DecodeThread {
  using T = typename Slice::T;
  using Shared = DecodeShared<Slice>;
  static constexpr int kTiles = Shared::kTiles;
  static constexpr int kStages = Shared::kStages;
  static constexpr int kKeys = kTiles * kTileKeys;
  static constexpr int kItemsPerSlice = Slice::kDim / 4;

 public:
  __device__ DecodeThread(const DecodeParams& d, char* shared)
      : rows(d), d_(d), p_(d.attention), shared_(shared, 1 << team_log2()) {}

  /// Leaves this warp's partial states in shared memory. `meanwhile()` runs while the first keys are in flight.
  template <class Meanwhile>
  __device__ void attend(const KvSplit& split, const Meanwhile& meanwhile) {
    auto& own = shared_.of_warps[threadIdx.y];
    const int first_token = split.first + team() * kKeys;
    const int upper = threadIdx.x / 4;

    // Prologue: fill the pipeline.
    int pages[kStages + 1];
#pragma unroll
    for (int i = 0; i <= kStages; ++i) pages[i] = page_of_lane<kTiles>(p_, split.sequence, first_token + i * split.hop);
    const float k_scale = Slice::kFp8 ? ptx::load_now(p_.k_scale) : 1;
    prefetch_pages(d_, split, thread());  // Later, a trip to DRAM would queue behind the cache.
    const auto query_of = [&](int row) { return rows.template query_of<T>(split.sequence, row); };
    shared_.queries[slice()].copy(p_, rows.count, query_of, slice(), team(), teams());
    ptx::cp_async_commit();
    const TileLoader<Slice, kTiles, /*kReadOnce=*/true> loader(p_, rows.kv_head, slice());
    const std::uint32_t stages = ptx::pinned(ptx::shared_address(own.stages));
    const LiveKeys live{first_live_key(p_, split.length, p_.queries), split.length};
    const auto fetch = [&](int stage, int token, int page) {
      if (token < split.end) loader.copy(stages + stage * Shared::kStageBytes, token, page, live);
      ptx::cp_async_commit();
    };
#pragma unroll 1
    for (int stage = 0; stage < kStages; ++stage) {
      if (stage == 1) {  // Any later, the queries would also wait for the slowest warp's requests to be taken.
        ptx::cp_async_wait<1>();
        __syncthreads();
      }
      fetch(stage, first_token + stage * split.hop, pages[0]);
#pragma unroll
      for (int i = 0; i < kStages; ++i) pages[i] = pages[i + 1];
    }
    meanwhile();
    WarpAttention<Slice> attention(shared_.queries[slice()], rows.count, k_scale);

    // Mainloop. Steps that start in `plain` need neither a mask nor a cap.
    const int first_plain = first_live_key(p_, split.length, 1);
    const LiveKeys plain{first_plain,
                         p_.softcap_scale != 0 ? first_plain : max(split.length - p_.queries - kKeys + 2, first_plain)};
    int stage = 0;
    int page = pages[0];
#pragma unroll 1
    for (int token = first_token; token < split.end; token += split.hop) {
      float scores[kKeys / 2];
      ptx::cp_async_wait<kStages - 1>();
      __syncwarp();
      attention.score(stages + stage * Shared::kStageBytes, scores);
      if (team_log2() > 0) add_teams_scores(scores);
      if (!plain.holds(token)) [[unlikely]]
        cap_and_mask(p_, scores,
                     {rows.token_of(upper, split.length) - token, rows.token_of(upper + 8, split.length) - token});
      attention.accumulate(stages + stage * Shared::kStageBytes, scores, p_.scale_log2);
      __syncwarp();
      // A lookup that followed these copies would queue behind them, and come too late.
      const int later_page = page_of_lane<kTiles>(p_, split.sequence, token + (kStages + 1) * split.hop);
      fetch(stage, token + kStages * split.hop, page);
      page = later_page;
      stage = stage + 1 < kStages ? stage + 1 : 0;
    }

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = upper + 8 * half;
      const SoftmaxState state = attention.softmax.state(half);
      if (row >= rows.count) continue;
      if (threadIdx.x % 4 == 0) own.states.softmax[row] = state;
      attention.for_each_pair(
          half, [&](int col, float2 sums) { *reinterpret_cast<float2*>(&own.states.out[row][col]) = sums; });
    }
  }

  /// Merges the warps, and writes y or the block's partial states.
  __device__ void merge_block(const KvSplit& split) const {
    if (split.slot == KvSplit::kWhole) {
      merge_warps([&](int row, SoftmaxState softmax, bool is_first) {
        return ResultRow<T>(p_, split.sequence, rows[row], softmax, is_first);
      });
      return;
    }
    merge_warps([&](int row, SoftmaxState softmax, bool is_first) {
      const unsigned at = partial_row(d_, split.slot, rows[row]);
      if (is_first) d_.partials.softmaxes[at] = softmax;
      return [outs = d_.partials.outs + at * d_.items_per_row.value()](int item, float4 out) { outs[item] = out; };
    });
  }

  /// Merges the warps, and sends each block of the cluster a run of the items, which that block then finishes.
  __device__ void merge_cluster(int sequence, std::uint64_t& all_arrived) const {
    const int run = d_.items_per_block.value();
    merge_warps([&](int row, SoftmaxState softmax, bool /*is_first*/) {
      return [&, row, softmax](int item, float4 out) {
        const auto [owner, place] = d_.items_per_block.divide(row * d_.items_per_row.value() + item);
        PartialState& received = shared_.received[blockIdx.y * run + place];
        ptx::st_async(&received.softmax, softmax, &all_arrived, owner);
        ptx::st_async(&received.out, out, &all_arrived, owner);
      };
    });

    const int first = blockIdx.y * run;
    const int own = max(0, min(run, items() - first));
    const std::uint32_t barrier = ptx::shared_address(&all_arrived);
    if (thread() == 0)
      ptx::mbarrier_arrive_expect_tx(barrier, d_.splits * own * (sizeof(SoftmaxState) + sizeof(float4)));
    ptx::mbarrier_wait_cluster(barrier, 0);
    for (int place = thread(); place < own; place += blockDim.y * kWarpSize) {
      const auto [row, item] = d_.items_per_row.divide(first + place);
      const PartialState all = merge_states<kMaxCluster>(shared_.received + place, run, d_.splits);
      ResultRow<T>(p_, sequence, rows[row], all.softmax, item == 0)(item, all.out);
    }
  }

  static __device__ int thread() { return threadIdx.y * kWarpSize + threadIdx.x; }

  const RowTile<kWarpQueries> rows;

 private:
  [[nodiscard]] __device__ int team_log2() const {
    return Slice::kLatent ? 2 : Slice::kDim < SplitDecode::kSliceCols ? 0 : d_.team_log2;
  }
  [[nodiscard]] __device__ int slice() const { return threadIdx.y & ((1 << team_log2()) - 1); }
  [[nodiscard]] __device__ int team() const { return threadIdx.y >> team_log2(); }
  [[nodiscard]] __device__ int teams() const { return blockDim.y >> team_log2(); }
  [[nodiscard]] __device__ int items() const { return rows.count * d_.items_per_row.value(); }

  /// Every warp of the team adds the same pairs, and so gets the same bits.
  __device__ void add_teams_scores(float (&scores)[kKeys / 2]) {
    constexpr int kTeam = Slice::kLatent ? 4 : 2;
    auto* const fours = reinterpret_cast<Floats<4>*>(scores);
    const auto four_of = [&](int warp, int i) -> Floats<4>& {
      return shared_.scores[threadIdx.y / kTeam * kTeam + warp][parity_][i][threadIdx.x];
    };
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) four_of(slice(), i) = fours[i];
    ptx::bar_sync(1 + threadIdx.y / kTeam, kTeam * kWarpSize);
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) {
      fours[i] += Floats<4>(four_of(slice() ^ 1, i));
      if constexpr (kTeam == 4) {
        Floats<4> other_pair = four_of(slice() ^ 2, i);
        other_pair += Floats<4>(four_of(slice() ^ 3, i));
        fours[i] += other_pair;
      }
    }
    parity_ ^= 1;
  }

  /// Each row has a run of the threads. `open(row, its state, whether the thread is the run's first)` returns what
  /// takes the row's merged items.
  template <class Open>
  __device__ void merge_warps(const Open& open) const {
    __syncthreads();
    // racecheck loses track of a barrier at which one team waits while the other, of as many threads, is at its own.
    if constexpr (Slice::kLatent) __syncthreads();
    if (Slice::kLatent || teams() <= 2) return merge_teams<2>(open);
    merge_teams<SplitDecode::kMaxWarps>(open);
  }

  template <int kMost, class Open>
  __device__ void merge_teams(const Open& open) const {
    const int row = thread() >> d_.row_threads_log2;
    const int row_threads = 1 << d_.row_threads_log2;
    const int first = thread() & (row_threads - 1);
    if (row >= rows.count || first >= d_.items_per_row.value()) return;
    const Merger<kMost> merge(teams(), [&](int i) { return shared_.of_warps[i << team_log2()].states.softmax[row]; });
    const auto take = open(row, merge.softmax, first == 0);
#pragma unroll(Slice::kLatent ? 4 : 1)
    for (unsigned item = first; item < d_.items_per_row.value(); item += row_threads) {
      take(item, merge([&](int i) {
             const auto& states = shared_.of_warps[(i << team_log2()) + item / kItemsPerSlice].states;
             return reinterpret_cast<const float4*>(states.out[row])[item % kItemsPerSlice];
           }));
    }
  }

  const DecodeParams& d_;
  const AttentionParams& p_;
  Shared shared_;
  int parity_ = 0;
};

template <class Slice, class Scheduler>
__global__ void __launch_bounds__(SplitDecode::kMaxWarps* kWarpSize, SplitDecode::kSliceCols / Slice::kDim)
    attention_decode(const __grid_constant__ DecodeParams d) {
  extern __shared__ __align__(128) char shared[];  // Copies to rows that straddle lines are a tenth slower.
  DecodeThread<Slice> self(d, shared);
  const auto prefetch = [&] {
    if (self.thread() < self.rows.count) prefetch_finish(d.attention, self.rows[self.thread()].head);
  };
  if (d.attention.pdl) {
    if (d.leaves_room) ptx::launch_dependents();
    if constexpr (!Scheduler::kPersistent)
      prefetch_first_keys<Slice::kFp8 ? 1 : 2>(d, self.rows.lane, self.rows.kv_head, self.thread());
    ptx::griddepcontrol_wait();
  }
  ptx::launch_dependents();
  Scheduler scheduler(d, self.rows.lane);

  if constexpr (Scheduler::kPersistent) {
    if (self.thread() == 0 && self.rows.is_first()) scheduler.publish();
    while (scheduler.has_next()) {
      const KvSplit split = scheduler.next();
      self.attend(split, prefetch);
      self.merge_block(split);
      __syncthreads();
    }
  } else {
    __shared__ std::uint64_t all_arrived;
    const KvSplit split = scheduler.next();
    self.attend(split, [&] {
      prefetch();
      if (!d.in_cluster) return;
      if (self.thread() == 0) ptx::init_dsmem_barrier(ptx::shared_address(&all_arrived));
      __syncwarp();
      ptx::cluster_arrive_relaxed();
    });
    if (!d.in_cluster) {
      self.merge_block(split);
      return;
    }
    ptx::cluster_wait();
    self.merge_cluster(split.sequence, all_arrived);
  }
}

}  // namespace kernelmark::detail
