// Exact top-k over an IndexedRow: by a sort where few tokens can be among the first k, and else by a radix select.
#pragma once

#include <cstdint>

#include "kernels/common/scan.cuh"
#include "kernels/logits/indexed_row.cuh"
#include "kernels/logits/row_filters.cuh"

namespace kernelmark::detail {

inline constexpr int kTooManyCandidates = -1;

/// A logit that the first k tokens all reach, and few others. If k threads each own a segment that reaches it, so do k
/// tokens. The search is a bisection of its distance from `max`, as a float of 5 exponent and 5 mantissa bits.
__device__ __forceinline__ float top_k_floor(float max, float max_of_thread, int k) {
  constexpr int kSteps = 1 << 10;
  const auto floor_at = [=](int step) { return max - __int_as_float(__float_as_int(0x1p-16F) + (step << 18)); };
  if (k > kSampleThreads) return -FLT_MAX;
  int step = 0;
#pragma unroll 1
  for (int half = kSteps / 2; half > 0; half /= 2) {
    if (__syncthreads_count(max_of_thread >= floor_at(step + half - 1)) < k) step += half;
  }
  return step == kSteps - 1 ? -FLT_MAX : floor_at(step);
}

/// Gathers the tokens that reach `floor`, one to a thread, sorts them, and draws in rank order as a full sort would.
template <class T>
__device__ int draw_from_candidates(const IndexedRow<T>& row, float floor, const RowFilters& filters, Weights weights) {
  __shared__ int gathered;
  __shared__ Token candidates[kSampleThreads];
  __shared__ Token sorted[kSampleThreads];
  __shared__ float sums[kSampleThreads];
  const int thread = threadIdx.x;

  if (thread == 0) gathered = 0;
  row.for_each_reaching(floor, [&](const auto& piece) {
    unsigned reaching = 0;
#pragma unroll
    for (int i = 0; i < row.kPerLane; ++i) reaching |= unsigned{piece.logits[i] >= floor} << i;
    if (reaching == 0) return;
    int slot = atomicAdd(&gathered, __popc(reaching));
#pragma unroll
    for (int i = 0; i < row.kPerLane; ++i) {
      if ((reaching >> i & 1) != 0 && slot < kSampleThreads) candidates[slot++] = piece[i];
    }
  });
  const int count = gathered;
  if (count > kSampleThreads) return kTooManyCandidates;

  // Sort: a token's rank is the number of those before it.
  if (thread < count) {
    const Token own = candidates[thread];
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < count; ++other) rank += candidates[other].ranks_before(own);
    sorted[rank] = own;
  }
  __syncthreads();

  // Scan, cut and draw.
  const int k = min(count, filters.top_k);
  const Token own = thread < k ? sorted[thread] : Token{-INFINITY, 0};
  const float weight = weights(own.logit);
  const float sum = sums[thread] = scan_block<kSampleThreads>(weight);
  __syncthreads();
  const bool is_kept = thread == 0 || (weight > 0 && sums[thread - 1] < filters.top_p * sums[k - 1] &&
                                       own.ranks_before(filters.min_p_cut(weights.max)));
  const int last = __syncthreads_count(is_kept) - 1;
  return sorted[__syncthreads_count(thread < last && sum <= filters.uniform * sums[last])].id;
}

/// Tokens as integers that rise with their rank.
struct RankKey {
  static constexpr int kIdBits = 22;
  static constexpr int kBits = 32 + kIdBits;
  static_assert(kMaxSampleCols <= 1 << kIdBits);

  /// Adding 0 turns -0 into +0.
  static __device__ std::uint64_t of(Token token) {
    return std::uint64_t{flip(__float_as_uint(token.logit + 0.0F))} << kIdBits | static_cast<unsigned>(token.id);
  }

  static __device__ Token token_after(std::uint64_t key) {
    return {__uint_as_float(flip(key >> kIdBits)), static_cast<int>(key % (1 << kIdBits)) + 1};
  }

 private:
  static __device__ unsigned flip(unsigned bits) { return bits >> 31 != 0 ? bits : ~bits & 0x7fffffffU; }
};

/// Radix select, with a bin to each thread. Exactly the first k tokens rank before the result, or all that reach
/// `floor` if those are fewer.
template <class T>
__device__ Token select_top_k(const IndexedRow<T>& row, float floor, int k) {
  constexpr int kDigitBits = 9;
  static_assert(1 << kDigitBits == kSampleThreads && RankKey::kBits % kDigitBits == 0);
  __shared__ int histogram[kSampleThreads];
  __shared__ int still_wanted;

  std::uint64_t prefix = 0;  // The digits of the kth token's key so far.
  for (int shift = RankKey::kBits - kDigitBits;; shift -= kDigitBits) {
    histogram[threadIdx.x] = 0;
    row.for_each_reaching(floor, [&](const auto& piece) {
#pragma unroll
      for (int i = 0; i < row.kPerLane; ++i) {
        const std::uint64_t digits = RankKey::of(piece[i]) >> shift;
        if (piece.logits[i] >= floor && digits >> kDigitBits == prefix)
          atomicAdd(histogram + digits % kSampleThreads, 1);
      }
    });
    const int in_bin = histogram[threadIdx.x];
    const int through_bin = scan_block<kSampleThreads>(in_bin);
    if (through_bin >= k && through_bin - in_bin < k) still_wanted = through_bin == k ? 0 : k - (through_bin - in_bin);
    const int digit = __syncthreads_count(through_bin < k);
    if (digit == kSampleThreads) return {floor, INT32_MAX};

    prefix = prefix << kDigitBits | digit;
    k = still_wanted;
    const Token past_bin = RankKey::token_after(((prefix + 1) << shift) - 1);
    if (k == 0) return past_bin.logit >= floor ? past_bin : Token{floor, INT32_MAX};
    floor = fmaxf(floor, past_bin.logit);
  }
}

}  // namespace kernelmark::detail
