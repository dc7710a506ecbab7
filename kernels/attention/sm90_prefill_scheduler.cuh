// The prefill's tile scheduler: which tiles of queries a persistent block works on.
//
// A tile's work grows with its level, its place in its sequence. The tiles that exist are numbered from the highest
// level down, and dealt out to the blocks back and forth, so that their sums come out about even without a counter in
// memory. Heads are neighbours in that order, so those of a GQA group read their KV head at the same time.
//
// Where few heads share one, each level would read the cache from DRAM again. Then the heads go in sections that the L2
// holds, and every other section goes up the levels, so that neighbours in the order still weigh about the same.
#pragma once

#include "kernels/attention/sequence.cuh"
#include "kernels/common/summary.cuh"

namespace kernelmark::detail {

inline constexpr int kPrefillQueries = 128;

struct QueryTile {
  int sequence;
  int head;
  int queries_left;    ///< In the sequence, from the tile's first on.
  int first_token;     ///< That its first query is. Negative where there are more queries than keys.
  int first_row;       ///< In q.
  int first_live_key;  ///< Of the whole sequence.

  /// False after the last tile.
  [[nodiscard]] __device__ bool exists() const { return queries_left > 0; }
  [[nodiscard]] __device__ int length() const { return first_token + queries_left; }

  // The first key of a step. They go from the diagonal back, and there is always one.

  template <class Shape>
  [[nodiscard]] __device__ int first_step() const {
    if constexpr (!Shape::kVariants) return first_token;
    return max(first_token + min(queries_left, kPrefillQueries) - 1, 0) & -Shape::kStepKeys;
  }

  template <class Shape>
  [[nodiscard]] __device__ int last_step(const AttentionParams& p) const {
    return Shape::kVariants ? detail::first_live_key(p, first_token + 1, 1) & -Shape::kStepKeys : 0;
  }
};

/// For a whole warp. Each lane knows one of 32 sequences.
template <bool kVariants>
class PrefillScheduler {
 public:
  __device__ PrefillScheduler(const AttentionParams& p, int section_heads)
      : p_(p), section_heads_(section_heads), sections_left_((p.q_heads - 1) / section_heads + 1) {
    load_sequences();
  }

  __device__ QueryTile next() {
    const unsigned number = round_ * gridDim.x + (round_ % 2 == 0 ? blockIdx.x : gridDim.x - 1 - blockIdx.x);
    ++round_;
    for (; sections_left_ > 0; step()) {
      const int first_head = (sections_left_ - 1) * section_heads_;
      const unsigned heads = min(section_heads_, p_.q_heads - first_head);
      const int level = sections_left_ % 2 == 1 ? top_level() - levels_done_ : levels_done_;
      const bool reaches = own_.queries > level * kPrefillQueries;
      const unsigned reaching = __ballot_sync(kWholeWarp, reaches);
      if (number - passed_ < __popc(reaching) * heads) {
        const unsigned head = number - passed_ - __popc(reaching & ((1U << threadIdx.x % kWarpSize) - 1)) * heads;
        const int lane = __ffs(__ballot_sync(kWholeWarp, reaches && head < heads)) - 1;
        const auto found = [&](int own) { return __shfl_sync(kWholeWarp, own, lane); };
        const int length = found(own_.length);
        const int queries = kVariants ? found(own_.queries) : length;
        const int queries_left = queries - level * kPrefillQueries;
        return {.sequence = first_sequence_ + lane,
                .head = first_head + found(head),
                .queries_left = queries_left,
                .first_token = kVariants ? length - queries_left : level * kPrefillQueries,
                .first_row = found(own_.first_row) + level * kPrefillQueries,
                .first_live_key = kVariants ? first_live_key(p_, length, queries) : 0};
      }
      passed_ += __popc(reaching) * heads;
    }
    return {};
  }

 private:
  [[nodiscard]] __device__ int top_level() const { return (p_.queries - 1) / kPrefillQueries; }

  __device__ void load_sequences() {
    const int sequence = first_sequence_ + threadIdx.x % kWarpSize;
    own_ = sequence < p_.batch ? prefill_sequence(p_, sequence) : PrefillSequence{};
  }

  __device__ void step() {
    first_sequence_ += kWarpSize;
    if (first_sequence_ >= p_.batch) {
      first_sequence_ = 0;
      if (levels_done_++ == top_level()) {
        levels_done_ = 0;
        --sections_left_;
      }
    }
    if (p_.batch > kWarpSize) load_sequences();
  }

  const AttentionParams& p_;
  int section_heads_;
  int sections_left_;
  int levels_done_ = 0;
  int first_sequence_ = 0;
  PrefillSequence own_{};
  unsigned passed_ = 0;  // Tiles before those of these sequences at this level.
  unsigned round_ = 0;
};

}  // namespace kernelmark::detail
