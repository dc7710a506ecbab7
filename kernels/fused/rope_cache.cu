// The host side: check the arguments, give each head its lanes, launch.
#include <bit>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/fused/sm80_rope_cache.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kPerVector = 8;

bool is_valid(const RopeCacheHeads& h, std::int64_t rotary) {
  if (h.heads == 0) return true;
  const auto [page, head, slot] = h.out_strides;
  const bool sized = h.heads > 0 && h.heads <= kMaxRopeCacheHeads && h.dim > 0 && h.dim >= rotary &&
                     h.dim <= kMaxRopeCacheDim && page >= 0 && slot >= h.dim && head >= (h.heads > 1 ? h.dim : 0);
  return sized && (h.dim | h.in_stride | page | head | slot) % kPerVector == 0 &&
         holds_rows(h.in, h.in_stride, h.heads * h.dim, kVectorBytes) && lies_on(h.norm_weight, kVectorBytes) &&
         h.out != nullptr && lies_on(h.out, h.fp8_scale != nullptr ? kPerVector : kVectorBytes) &&
         lies_on(h.fp8_scale, sizeof(float));
}

bool is_valid(const RopeCacheArgs& a) {
  const bool has_angles =
      is_array(a.positions) && a.cos_sin != nullptr && lies_on(a.cos_sin, kVectorBytes) && a.table_rows > 0;
  const bool has_slots = is_array(a.slots) && a.page_size > 0 && a.page_size <= kMaxSize;
  return (a.style == RopeStyle::kNeox || a.style == RopeStyle::kInterleaved) && rope_cache_turns(a.style, a.rotary) &&
         is_valid(a.q, a.rotary) && is_valid(a.k, a.rotary) && is_valid(a.v, 0) && (a.rotary == 0 || has_angles) &&
         (a.k.heads + a.v.heads == 0 || has_slots);
}

}  // namespace
}  // namespace detail

cudaError_t rope_cache(const RopeCacheArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_16_bits(args.dtype) || !are_sizes({args.tokens})) return cudaErrorInvalidValue;
  if (args.tokens == 0 || (args.q.heads | args.k.heads | args.v.heads) == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  RopeCacheParams p{args, {}, Divisor(args.k.heads + args.v.heads > 0 ? args.page_size : 1)};
  p.args.options.pdl = args.options.pdl && device.hopper;
  int warps = 0;
  std::int64_t widest = 0;
  for (RopeCachePart* part = p.parts; const RopeCacheHeads& given : {args.q, args.k, args.v}) {
    const RopeCacheHeads heads = given.heads > 0 ? given : RopeCacheHeads{};
    const unsigned lanes = std::bit_ceil(std::min<unsigned>(heads.dim / kPerVector, kWarpSize));
    *part++ = {heads, warps, std::countr_zero(lanes)};
    warps += static_cast<int>(ceil_div(heads.heads * lanes, kWarpSize));
    widest = std::max(widest, heads.dim);
  }

  constexpr int kBlockWarps = 4;
  const Grid grid{.blocks = args.tokens,
                  .threads = kBlockWarps * kWarpSize,
                  .pdl = p.args.options.pdl,
                  .rows = static_cast<int>(ceil_div(warps, kBlockWarps))};
  return dispatch_16_bits(args.dtype, [&]<class T>() {
    return launch(widest > kPerVector * kWarpSize ? rope_cache_heads<T, 2> : rope_cache_heads<T, 1>, grid, p, stream);
  });
}

}  // namespace kernelmark
