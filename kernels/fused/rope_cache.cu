// The host side: check the arguments, give each head its lanes, launch.
#include <bit>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/fused/arguments.h"
#include "kernels/fused/sm80_rope_cache.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kPerVector = 8;

bool is_valid_input(const RopeCacheHeads& h) {
  return h.heads == 0 || (holds_rows(h.in, h.in_stride, h.heads * h.dim, kVectorBytes) &&
                          h.in_stride % kPerVector == 0 && lies_on(h.norm_weight, kVectorBytes));
}

bool is_valid(const RopeCacheArgs& a) {
  return has_valid_outputs(a) && is_valid_input(a.q) && is_valid_input(a.k) && is_valid_input(a.v);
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
                  .rows = static_cast<int>(ceil_div(warps, kBlockWarps)),
                  .carveout = kSmallCarveout};
  return dispatch_16_bits(args.dtype, [&]<class T>() {
    return launch(widest > kPerVector * kWarpSize ? rope_cache_heads<T, 2> : rope_cache_heads<T, 1>, grid, p, stream);
  });
}

}  // namespace kernelmark
