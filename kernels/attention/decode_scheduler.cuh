// A decode step's schedulers: which rows a block has, and which keys of which sequences they attend to. Every warp of a
// block runs its own copy, and all get the same answers.
#pragma once

#include "kernels/attention/partial_state.cuh"
#include "kernels/attention/sequence.cuh"

namespace kernelmark::detail {

/// The grid's x is lanes x KV heads x blocks per group. A group's rows are its query heads, for one query after
/// another.
template <int kRows>
class RowTile {
 public:
  __device__ explicit RowTile(const DecodeParams& d) : p_(d.attention) {
    const auto [group, part] = d.blocks_per_group.divide(blockIdx.x);
    const auto [own_lane, own_head] = d.kv_heads.divide(group);
    lane = own_lane;
    kv_head = own_head;
    first_ = part * kRows;
    count = min(static_cast<int>(p_.group.value()) * p_.queries - first_, kRows);
  }

  __device__ QueryRow operator[](int row) const {
    const auto [query, head] = p_.group.divide(first_ + row);
    return {static_cast<int>(query), static_cast<int>(kv_head * p_.group.value() + head)};
  }

  /// The token that a row is, in a sequence of `length`. Rows that do not exist are its last.
  [[nodiscard]] __device__ int token_of(int row, int length) const {
    return length - max(p_.queries - (*this)[row].query, 1);
  }

  /// Of its lane's tiles.
  [[nodiscard]] __device__ bool is_first() const { return kv_head == 0 && first_ == 0; }

  template <class T>
  [[nodiscard]] __device__ const T* query_of(int sequence, int row) const {
    const auto [query, head] = (*this)[row];
    return row_of(static_cast<const T*>(p_.q), sequence * p_.queries + query, p_.q_stride) + head * p_.k.dim;
  }

  int lane;  ///< A place in the order of sequences, or under stream-K a worker.
  int kv_head;
  int count;

 private:
  const AttentionParams& p_;
  int first_;
};

/// A block's part of one sequence: the steps that start at `first`, `first + hop` and so on, up to `end`.
struct KvSplit {
  static constexpr int kWhole = -1;

  int sequence;
  int length;
  int first;
  int hop;
  int end;
  int slot;  ///< For its partial state in the workspace, or kWhole.
};

/// Asks the L2 for the page table of a split's keys: each `thread` for one sector, or for one of each step's.
__device__ __forceinline__ void prefetch_pages(const DecodeParams& d, const KvSplit& split, unsigned thread) {
  constexpr unsigned kPagesPerSector = 8;
  const AttentionParams& p = d.attention;
  if (p.page_table == nullptr) return;
  const unsigned page = p.page_size.quotient(split.first) + thread * d.splits * kPagesPerSector;
  if (page < p.page_table_stride) ptx::prefetch_to_l2(row_of(p.page_table, split.sequence, p.page_table_stride) + page);
}

/// Before a dependent launch's wait, asks the L2 for a contiguous cache's first keys and values. Afterwards they would
/// queue in DRAM behind the weights that the next kernel prefetches.
template <int kElementBytes>
__device__ void prefetch_first_keys(const DecodeParams& d, int sequence, int kv_head, unsigned thread) {
  constexpr unsigned kPieceBytes = 64;
  constexpr unsigned kPiecesPerThread = 4;
  const AttentionParams& p = d.attention;
  if (p.page_table != nullptr || p.window != kNoWindow || d.by_length) return;
  const unsigned threads = blockDim.y * kWarpSize;
#pragma unroll 1
  for (unsigned i = 0; i < (p.v.data == p.k.data ? 1 : 2) * kPiecesPerThread; ++i) {
    const CacheSide& side = i < kPiecesPerThread ? p.k : p.v;
    const unsigned byte = ((blockIdx.y * kPiecesPerThread + i % kPiecesPerThread) * threads + thread) * kPieceBytes;
    const unsigned row_bytes = side.dim * kElementBytes;
    const char* head =
        static_cast<const char*>(side.data) + sequence * side.page_bytes + kv_head * side.head_stride * kElementBytes;
    if (byte / row_bytes < p.context)
      ptx::prefetch_to_l2(row_of(head, byte / row_bytes, side.slot_bytes) + byte % row_bytes);
  }
}

/// Each sequence has the same number of blocks, which take its steps round-robin. Without a window, which steps a block
/// gets does not depend on the length, so their pages are looked up while that loads.
class FixedSplits {
 public:
  static constexpr bool kPersistent = false;

  __device__ FixedSplits(const DecodeParams& d, int lane) : d_(d), lane_(lane) {}

  [[nodiscard]] __device__ bool has_next() const { return !done_; }

  __device__ KvSplit next() {
    const AttentionParams& p = d_.attention;
    const int sequence = d_.by_length ? ending_with_the_shortest(p, lane_) : lane_;
    const int split = blockIdx.y;
    const int first_live = p.window != kNoWindow ? first_live_key(p, length_of(p, sequence), p.queries) : 0;
    const int length = length_of(p, sequence);
    done_ = true;
    return {.sequence = sequence,
            .length = length,
            .first = first_tile_at(p, first_live) + (split << d_.step_keys_log2),
            .hop = d_.splits << d_.step_keys_log2,
            .end = length,
            .slot = d_.splits > 1 ? sequence * d_.splits + split : KvSplit::kWhole};
  }

 private:
  const DecodeParams& d_;
  int lane_;
  bool done_ = false;
};

/// Stream-K over the keys, for lengths that differ. The sequences lie end to end, each as a fixed cost and then its
/// steps, and each persistent worker takes an equal share of that line.
///
/// So only a worker's first and last sequence can be split. The first has the workspace's slot `worker`, and the last
/// the slot `workers + worker`.
class StreamK {
 public:
  static constexpr bool kPersistent = true;

  __device__ StreamK(const DecodeParams& d, int worker) : d_(d), worker_(worker) {
    const int lane = threadIdx.x % kWarpSize;
    int own = 0;
#pragma unroll 4
    for (int sequence = lane; sequence < d.attention.batch; sequence += kWarpSize) own += cost_of(sequence);
    const int total = __reduce_add_sync(kWholeWarp, own);
    share_ = max((total + d.workers - 1) / d.workers, d.least_share);
    end_ = min(begin() + share_, total);
    if (begin() < total) {
      pass_sequences_before_begin();
    } else {
      start_ = total;
    }
  }

  [[nodiscard]] __device__ bool has_next() const { return start_ + d_.sequence_cost < end_; }

  __device__ KvSplit next() {
    const AttentionParams& p = d_.attention;
    const int length = length_of(p, sequence_);
    const int first_step = start_ + d_.sequence_cost;
    start_ = first_step + steps_of(length);
    const auto token_at = [&](int step) { return first_key(length) + ((step - first_step) << d_.step_keys_log2); };
    return {.sequence = sequence_++,
            .length = length,
            .first = token_at(max(begin(), first_step)),
            .hop = 1 << d_.step_keys_log2,
            .end = min(token_at(min(end_, start_)), length),
            .slot = first_step < begin() ? worker_
                    : start_ > end_      ? d_.workers + worker_
                                         : KvSplit::kWhole};
  }

  /// By one thread of any of a worker's blocks, before next(): tells the kernel that merges.
  __device__ void publish() const {
    const int first_step = start_ + d_.sequence_cost;
    SplitSequence split{};
    if (has_next() && first_step < begin()) {
      const int first_worker = first_step / share_;
      const int last_worker = (start_ + cost_of(sequence_) - 1) / share_;
      split = {sequence_, last_worker - first_worker + 1, d_.workers + first_worker, first_worker};
    }
    d_.partials.begun_in[worker_] = split;
  }

 private:
  [[nodiscard]] __device__ int begin() const { return worker_ * share_; }

  [[nodiscard]] __device__ int first_key(int length) const {
    return first_tile_at(d_.attention, first_live_key(d_.attention, length, d_.attention.queries));
  }

  /// An empty sequence has one, so that some worker writes its zeros.
  [[nodiscard]] __device__ int steps_of(int length) const {
    return (max(length - first_key(length) - 1, 0) >> d_.step_keys_log2) + 1;
  }

  [[nodiscard]] __device__ int cost_of(int sequence) const {
    return d_.sequence_cost + steps_of(length_of(d_.attention, sequence));
  }

  /// A prefix sum over 32 sequences at a time.
  __device__ void pass_sequences_before_begin() {
    const int lane = threadIdx.x % kWarpSize;
    for (int passed = kWarpSize; passed == kWarpSize; sequence_ += passed) {
      int sum = sequence_ + lane < d_.attention.batch ? cost_of(sequence_ + lane) : 0;
#pragma unroll
      for (int step = 1; step < kWarpSize; step *= 2) {
        const int before = __shfl_up_sync(kWholeWarp, sum, step);
        if (lane >= step) sum += before;
      }
      const bool is_passed = start_ + sum <= begin();
      passed = __popc(__ballot_sync(kWholeWarp, is_passed));
      start_ += __reduce_max_sync(kWholeWarp, is_passed ? sum : 0);
    }
  }

  const DecodeParams& d_;
  int worker_;
  int share_;
  int end_;
  int sequence_ = 0;
  int start_ = 0;  // Of that sequence on the line.
};

}  // namespace kernelmark::detail
