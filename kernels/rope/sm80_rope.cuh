// RoPE. A token's angles lie two trips to memory away: its position, then that row of the table. So the position is
// asked for before anything else is worked out, and the heads are loaded in its shadow. A thread may turn the same
// dimensions of several heads, which share the angles: a row of the table is twice the size of a 16-bit head.
#pragma once

#include <cmath>

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/rope/params.h"

namespace kernelmark::detail {

inline constexpr int kRopeThreads = 128;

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

  static __device__ void turn(typename Access::Bits (&bits)[kParts], const Angles& cos, const Angles& sin) {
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

template <class Access, RopeStyle kStyle, int kHeads>
__global__ void __launch_bounds__(kRopeThreads, 1) rope_flat(const __grid_constant__ RopeParams p) {
  using Lane = RopeLane<Access, kStyle>;
  using Angles = typename Lane::Angles;
  using Bits = typename Access::Bits;

  const unsigned thread = blockIdx.x * kRopeThreads + threadIdx.x;
  const auto [token_in_launch, in_token] = p.threads_per_token.divide(min(thread, p.threads - 1));
  const unsigned token = p.first_token + token_in_launch;
  ptx::take_turn_if(p.pdl);
  const unsigned position = ptx::load_now(p.positions + token);
  if (thread >= p.threads) return;  // Only here, where it keeps the assembler from scheduling what follows first.

  // Find the heads, and load them.
  const auto [group, lane] = p.lanes.divide(in_token);
  const auto [sequence, in_sequence] = p.tokens_per_sequence.divide(token);
  const bool is_q = group < p.q_groups;
  const RopeParams::Tensor& tensor = is_q ? p.q : p.k;
  const unsigned first_head = (is_q ? group : group - p.q_groups) * kHeads;
  const unsigned turning = p.rotary / (2 * Lane::kPairs);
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
      ptx::load_if(inside(head, part), bits[head][part], in);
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

  // Look up and turn.
  if (lane < turning) {
    const std::uint64_t row = std::uint64_t{min(position, p.table_rows - 1)} * (2 * turning);
    Angles cos = (reinterpret_cast<const Angles*>(p.cos_sin) + lane)[row];
    const Angles sin = (reinterpret_cast<const Angles*>(p.cos_sin) + turning + lane)[row];
#pragma unroll
    for (float& value : cos.values) value = position < p.table_rows ? value : NAN;
#pragma unroll
    for (int head = 0; head < kHeads; ++head) Lane::turn(bits[head], cos, sin);
  }
#pragma unroll
  for (int head = 0; head < kHeads; ++head) {
#pragma unroll
    for (int part = 0; part < Lane::kParts; ++part)
      ptx::store_if(inside(head, part), out[head][part], bits[head][part]);
  }
}

}  // namespace kernelmark::detail
