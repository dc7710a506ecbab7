// The host side of RoPE: check the arguments, number the threads, launch.
#include "kernelmark/rope.h"

#include <algorithm>
#include <cstdint>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/flat_launch.h"
#include "kernels/common/launch.cuh"
#include "kernels/common/sizes.h"
#include "kernels/rope/sm80_rope.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr std::int64_t kMaxCount = INT32_MAX;

std::uint64_t address(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

bool is_valid(const RopeHeads& t, const RopeArgs& a) {
  if (t.heads == 0) return true;
  const auto& [head, token, batch] = t.out_strides;
  const auto apart = [&](std::int64_t count, std::int64_t stride) { return count == 1 || stride >= a.dim; };
  const auto same = [&](const HeadStrides& s) { return s.head == head && s.token == token && s.batch == batch; };
  return t.in != nullptr && t.out != nullptr && (address(t.in) | address(t.out)) % size_of(a.dtype) == 0 &&
         std::min({t.in_strides.head, t.in_strides.token, t.in_strides.batch, head, token, batch}) >= 0 &&
         apart(t.heads, head) && apart(a.tokens, token) && apart(a.batch, batch) &&
         (t.in != t.out || same(t.in_strides));
}

/// Whether all that the kernel would read or write starts on a multiple of 16 bytes.
bool is_in_vectors(const RopeArgs& a) {
  std::uint64_t addresses = address(a.cos_sin);
  std::uint64_t lengths = a.dim | (a.style == RopeStyle::kNeox ? a.rotary / 2 : a.rotary);
  for (const RopeHeads& t : {a.q, a.k}) {
    if (t.heads == 0) continue;
    addresses |= address(t.in) | address(t.out);
    for (const HeadStrides& strides : {t.in_strides, t.out_strides})
      lengths |= strides.head | strides.token | strides.batch;
  }
  return (addresses | lengths * size_of(a.dtype)) % kVectorBytes == 0;
}

RopeParams::Tensor counted_in(int access_size, const RopeHeads& t, const RopeArgs& a) {
  const auto divided = [&](const HeadStrides& s) {
    return HeadStrides{s.head / access_size, s.token / access_size, s.batch / access_size};
  };
  const std::int64_t written = t.heads == 0 ? 0 : t.in == t.out ? a.rotary : a.dim;
  return {.in = t.in,
          .out = t.out,
          .in_strides = divided(t.in_strides),
          .out_strides = divided(t.out_strides),
          .heads = static_cast<unsigned>(t.heads),
          .width = static_cast<unsigned>(written / access_size)};
}

template <class Access, RopeStyle kStyle, int kHeads, bool kFew = false>
cudaError_t launch_rope(const RopeArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  const bool pdl = a.options.pdl && device.hopper;
  const std::int64_t two_waves = std::int64_t{4} * kMaxBlockThreads * device.sm_count;
  const RopeParams::Tensor q = counted_in(Access::kSize, a.q, a);
  const RopeParams::Tensor k = counted_in(Access::kSize, a.k, a);
  const std::int64_t lanes = ceil_div(std::max(q.width, k.width), RopeLane<Access, kStyle>::kParts);
  const std::int64_t q_groups = ceil_div(q.heads, kHeads);
  const std::int64_t threads_per_token = lanes * (q_groups + ceil_div(k.heads, kHeads));
  return for_each_run_of_rows(a.batch * a.tokens, threads_per_token, [&](std::int64_t first, unsigned threads) {
    // Rows for later waves would be gone from the L2 before they are needed.
    const std::int64_t scouted = ceil_div(std::min<std::int64_t>(threads, two_waves), threads_per_token);
    const RopeParams p{.positions = a.positions,
                       .cos_sin = a.cos_sin,
                       .last_row = static_cast<unsigned>(std::min(a.table_rows - 1, kMaxCount)),
                       .row_bytes = static_cast<unsigned>(a.rotary * sizeof(float)),
                       .first_token = static_cast<unsigned>(first),
                       .last_scouted_token = static_cast<unsigned>(first + scouted - 1),
                       .scout_blocks = static_cast<unsigned>(ceil_div(scouted * kScoutsPerToken, kRopeThreads)),
                       .pdl = pdl,
                       .threads = threads,
                       .threads_per_token = Divisor(threads_per_token),
                       .lanes = Divisor(lanes),
                       .tokens_per_sequence = Divisor(a.tokens),
                       .q_groups = static_cast<unsigned>(q_groups),
                       .q = q,
                       .k = k};
    const Grid grid{.blocks = p.scout_blocks + ceil_div(threads, kRopeThreads), .threads = kRopeThreads, .pdl = pdl};
    return launch(rope_flat<Access, kStyle, kHeads, kFew>, grid, p, stream);
  });
}

/// Two vectors a thread are best once the card is full, and one before that. A neox lane holds two as it is.
template <class Access, RopeStyle kStyle>
cudaError_t choose_and_launch(const RopeArgs& a, const DeviceTraits& device, cudaStream_t stream) {
  if constexpr (Access::kSize == 1) {
    return launch_rope<Access, kStyle, 4>(a, device, stream);
  } else {
    const std::int64_t vectors = a.batch * a.tokens * ((a.q.heads + a.k.heads) * a.dim / Access::kSize);
    return vectors <= std::int64_t{kMaxBlockThreads} * device.sm_count
               ? launch_rope<Access, kStyle, 1, /*kFew=*/true>(a, device, stream)
               : launch_rope < Access,
           kStyle, kStyle == RopeStyle::kNeox ? 1 : 2 > (a, device, stream);
  }
}

}  // namespace
}  // namespace detail

cudaError_t rope(const RopeArgs& args, cudaStream_t stream) {
  using namespace detail;
  RopeArgs a = args;
  if (a.rotary == 0) a.rotary = a.dim;
  const auto [least, most] = std::minmax({a.batch, a.tokens, a.q.heads, a.k.heads, a.dim, a.rotary});
  if (least < 0 || most > kMaxCount || a.batch * a.tokens > kMaxCount || (a.q.heads + a.k.heads) * a.dim >= 1 << 30 ||
      a.rotary > a.dim || a.rotary % 2 != 0 || (a.style != RopeStyle::kNeox && a.style != RopeStyle::kInterleaved)) {
    return cudaErrorInvalidValue;
  }
  if (a.batch * a.tokens == 0 || (a.q.heads + a.k.heads) * a.dim == 0) return cudaSuccess;
  if (!is_valid(a.q, a) || !is_valid(a.k, a) || a.positions == nullptr || a.cos_sin == nullptr || a.table_rows < 1 ||
      (address(a.positions) | address(a.cos_sin)) % sizeof(float) != 0) {
    return cudaErrorInvalidValue;
  }

  return dispatch_dtype(a.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
    return dispatch_access<T>(is_in_vectors(a), [&]<class Access>() {
      return a.style == RopeStyle::kNeox ? choose_and_launch<Access, RopeStyle::kNeox>(a, device, stream)
                                         : choose_and_launch<Access, RopeStyle::kInterleaved>(a, device, stream);
    });
  });
}

}  // namespace kernelmark
