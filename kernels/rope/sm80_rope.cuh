// RoPE. A token's angles lie two trips to memory away: its position, then that row of the table. So the position is
// asked for before anything else is worked out, and the heads are loaded in its shadow. A thread may rotate the same
// dimensions of several heads, which share the angles: a row of the table is twice the size of a 16-bit head.
//
// The first few blocks do nothing but ask the L2 for the tokens' rows of the table. They get there sooner than a thread
// that has heads to find, and their requests do not queue behind the heads of a whole wave of blocks.
// The other threads are numbered straight through all tokens and heads. There is no shared memory.
#pragma once

#include <cmath>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/rope/params.h"

namespace kernelmark::detail {

inline constexpr int kRopeThreads = 128;
inline constexpr int kScoutsPerToken = 8;  ///< Enough for a head of 128.

/// What a lane holds of a head: the fewest accesses that contain whole pairs.
template <class Access, RopeStyle kStyle>
struct RopeLane {
  static constexpr bool kNeox = kStyle == RopeStyle::kNeox;
  static constexpr int kParts = kNeox || Access::kSize == 1 ? 2 : 1;
  static constexpr int kPairs = kParts * Access::kSize / 2;

  using Angles = Floats<kPairs>;

  /// Where `part` lies in the head. The first `turning` lanes hold pairs; the others copy what follows them.
  static __device__ unsigned place(unsigned lane, int part, unsigned turning) {
    return kNeox && lane < turning ? lane + part * turning : lane * kParts + part;
  }

  static __device__ void rotate(typename Access::Bits (&bits)[kParts], const Angles& cos, const Angles& sin) {
    Floats<Access::kSize> parts[kParts];
#pragma unroll
    for (int part = 0; part < kParts; ++part) parts[part] = Access::unpack(bits[part]);
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      float& a = kParts == 2 ? parts[0][i] : parts[0][2 * i];
      float& b = kParts == 2 ? parts[kParts - 1][i] : parts[0][2 * i + 1];
      const float old_a = a;
      a = old_a * cos[i] - b * sin[i];
      b = b * cos[i] + old_a * sin[i];
    }
#pragma unroll
    for (int part = 0; part < kParts; ++part) bits[part] = Access::pack(parts[part]);
  }
};

__device__ __forceinline__ void scout_table(const RopeParams& p) {
  constexpr unsigned kBytesPerPrefetch = 64;
  const unsigned thread = blockIdx.x * kRopeThreads + threadIdx.x;
  const unsigned token = min(p.first_token + thread / kScoutsPerToken, p.last_scouted_token);
  const unsigned position = min(static_cast<unsigned>(p.positions[token]), p.last_row);
  const char* row = reinterpret_cast<const char*>(p.cos_sin) + std::uint64_t{position} * p.row_bytes;
  ptx::prefetch_to_l2(row + min(thread % kScoutsPerToken * kBytesPerPrefetch, p.row_bytes - 1));
}

/// `kFew`: all blocks are on the card at once, and only latency counts.
template <class Access, RopeStyle kStyle, int kHeads, bool kFew>
__global__ void __launch_bounds__(kRopeThreads, 1) rope_flat(const __grid_constant__ RopeParams p) {
  using Lane = RopeLane<Access, kStyle>;
  using Angles = typename Lane::Angles;
  using Bits = typename Access::Bits;

  ptx::wait_and_launch_dependents_if(p.pdl);
  if (blockIdx.x < p.scout_blocks) return scout_table(p);
  const unsigned thread = (blockIdx.x - p.scout_blocks) * kRopeThreads + threadIdx.x;
  const auto [token_in_launch, in_token] = p.threads_per_token.divide(min(thread, p.threads - 1));
  const unsigned token = p.first_token + token_in_launch;
  const unsigned position = ptx::load_now(p.positions + token);
  if (thread >= p.threads) return;  // Only here, where it keeps ptxas from scheduling what follows first.

  // Find the heads, and load them.
  const auto [group, lane] = p.lanes.divide(in_token);
  const auto [sequence, in_sequence] = p.tokens_per_sequence.divide(token);
  const bool is_q = group < p.q_groups;
  const RopeParams::Tensor& tensor = is_q ? p.q : p.k;
  const unsigned first_head = (is_q ? group : group - p.q_groups) * kHeads;
  const unsigned turning = p.row_bytes / (2 * sizeof(Angles));
  const auto offset = [&](const HeadStrides& strides, int head, int part) {
    return sequence * strides.batch + in_sequence * strides.token + (first_head + head) * strides.head +
           Lane::place(lane, part, turning);
  };
  const auto inside = [&](int head, int part) {
    return first_head + head < tensor.heads && Lane::place(lane, part, turning) < tensor.width;
  };
  Bits bits[kHeads][Lane::kParts]{};
#pragma unroll
  for (int head = 0; head < kHeads; ++head) {
#pragma unroll
    for (int part = 0; part < Lane::kParts; ++part) {
      const Bits* in = static_cast<const Bits*>(tensor.in) + offset(tensor.in_strides, head, part);
      kFew ? ptx::load_once_if(inside(head, part), bits[head][part], in)
           : ptx::load_if(inside(head, part), bits[head][part], in);
    }
  }
  Bits* out[kHeads][Lane::kParts];
#pragma unroll
  for (int head = 0; head < kHeads; ++head) {
#pragma unroll
    for (int part = 0; part < Lane::kParts; ++part) {
      out[head][part] = static_cast<Bits*>(tensor.out) + offset(tensor.out_strides, head, part);
    }
  }

  // Look up and rotate. All that can be is worked out before the position arrives.
  const std::uint64_t cosines = ptx::pinned(reinterpret_cast<std::uint64_t>(p.cos_sin) + lane * sizeof(Angles));
  const std::uint64_t sines = ptx::pinned(cosines + turning * sizeof(Angles));
  const auto angles_at = [&](std::uint64_t address) {
    return *static_cast<const Angles*>(
        __cvta_global_to_generic(address + std::uint64_t{min(position, p.last_row)} * p.row_bytes));
  };
  if (lane < turning) {
    const Angles cos = angles_at(cosines);
    const Angles sin = angles_at(sines);
#pragma unroll
    for (int head = 0; head < kHeads; ++head) {
      if (position > p.last_row) bits[head][0] = bits[head][Lane::kParts - 1] = Access::filled_with(NAN);
      Lane::rotate(bits[head], cos, sin);
    }
  }
#pragma unroll
  for (int head = 0; head < kHeads; ++head) {
#pragma unroll
    for (int part = 0; part < Lane::kParts; ++part)
      ptx::store_if(inside(head, part), out[head][part], bits[head][part]);
  }
}

}  // namespace kernelmark::detail
