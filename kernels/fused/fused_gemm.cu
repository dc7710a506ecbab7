// The host side of fused_gemm() and qkv_rope_cache(): check the arguments, choose a tile, launch.
#include <type_traits>
#include "kernels/common/dispatch.cuh"
#include "kernels/fused/arguments.h"
#include "kernels/fused/launch.cuh"
#include "kernels/fused/sm80_fused_gemm.cuh"

namespace kernelmark {
namespace detail {
namespace {

bool has_valid_operands(const FusedGemmArgs& a) {
  const auto in_vectors = [&](const void* data, std::int64_t stride) {
    return holds_rows(data, stride, a.k, kVectorBytes) && (stride | a.k) % 8 == 0;
  };
  return a.k > 0 && a.m <= kMaxFusedGemmTokens && in_vectors(a.x, a.x_stride) && in_vectors(a.w, a.w_stride) &&
         lies_on(a.norm_weight, kVectorBytes) && lies_on(a.bias, 2);
}

/// A warp for each chunk of K if all blocks are then resident at once. Otherwise smaller blocks come and go best.
template <class Tile>
int choose_warps(const FusedGemmArgs& a, std::int64_t blocks, const DeviceTraits& device) {
  constexpr int kRegistersPerScheduler = 16384;  // Of which an SM has four.
  const int resident =
      kRegistersPerScheduler / (Tile::registers(a.norm_weight != nullptr) * kWarpSize) * 4 * device.sm_count;
  const std::int64_t chunks = ceil_div(a.k, Tile::kChunk);
  const std::int64_t all = std::min<std::int64_t>(chunks, Tile::kMaxWarps);
  const std::int64_t most = blocks * all <= resident ? all : std::min<std::int64_t>(ceil_div(chunks, 2), 8);
  return std::max<int>(ceil_div(chunks, ceil_div(chunks, most)), Tile::kMinWarps);
}

template <class Tile, class Epilogue>
cudaError_t launch_tile(const FusedGemmArgs& a, const Epilogue& epilogue, const DeviceTraits& device,
                        cudaStream_t stream) {
  const std::int64_t blocks = ceil_div(a.activation ? 2 * a.n : a.n, Tile::kRows);
  const auto token_tiles = static_cast<int>(ceil_div(a.m, Tile::kTokens));
  const Grid grid{.blocks = blocks,
                  .threads = dim3(kWarpSize, choose_warps<Tile>(a, blocks * token_tiles, device)),
                  .pdl = a.options.pdl && device.hopper,
                  .rows = token_tiles};
  const FusedOperands operands{a.x,
                               a.norm_weight,
                               a.w,
                               a.bias,
                               narrow(a.m),
                               narrow(a.k),
                               narrow(a.x_stride),
                               narrow(a.w_stride),
                               a.eps,
                               1 / static_cast<float>(a.k),
                               grid.pdl && a.options.constant_weights};
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    const auto kernel =
        a.norm_weight != nullptr ? gemm_fused<T, Tile, true, Epilogue> : gemm_fused<T, Tile, false, Epilogue>;
    return launch_in_chain(kernel, grid, {operands, epilogue}, stream);
  });
}

template <class Epilogue>
cudaError_t launch_fused(const FusedGemmArgs& a, const Epilogue& epilogue, cudaStream_t stream) {
  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  const auto with = [&]<class Tile>(Tile) { return launch_tile<Tile>(a, epilogue, device, stream); };
  // From sweeps of whole steps on an H100 and an H200. RoPE takes as many registers as a norm.
  constexpr int kForRope = std::is_same_v<Epilogue, RopeCacheEpilogue> ? 16 : 0;
  if (a.m == 1) return with(FusedTile<8, 2, 2, 64 + kForRope, 80>{});
  return a.m == 2 ? with(FusedTile<4, 2, 2, 80 + kForRope, 96>{}) : with(FusedTile<2, 1, 2, 64, 80>{});
}

RopeCacheEpilogue epilogue_of(const RopeCacheArgs& r) {
  const auto part = [](const RopeCacheHeads& h, std::int64_t first_head) {
    return RopeCacheEpilogue::Part{h.out, h.out_strides, h.fp8_scale, narrow(first_head)};
  };
  return {.parts = {part(r.q, 0), part(r.k, r.q.heads), part(r.v, r.q.heads + r.k.heads)},
          .positions = r.positions,
          .cos_sin = r.cos_sin,
          .slots = r.slots,
          .table_rows = narrow(r.table_rows),
          .pairs = narrow((r.q.heads + r.k.heads + r.v.heads) * r.q.dim / 2),
          .angles = narrow(r.rotary / 2),
          .pairs_per_head = Divisor(r.q.dim / 2),
          .page_size = Divisor(r.page_size),
          .neox = r.style == RopeStyle::kNeox};
}

}  // namespace
}  // namespace detail

cudaError_t fused_gemm(const FusedGemmArgs& a, cudaStream_t stream) {
  using namespace detail;
  const Activation activation = a.activation.value_or(Activation::kSwiglu);
  const bool known = is_16_bits(a.dtype) && activation >= Activation::kSwiglu && activation <= Activation::kClamped;
  if (!known || !are_sizes({a.m, a.n, a.k})) return cudaErrorInvalidValue;
  if (a.m == 0 || a.n == 0) return cudaSuccess;
  if (!has_valid_operands(a) || !holds_rows(a.y, a.y_stride, a.n, 2) ||
      (a.residual != nullptr && !holds_rows(a.residual, a.residual_stride, a.n, 2)))
    return cudaErrorInvalidValue;
  return launch_fused(a,
                      ResidualEpilogue{a.residual, a.y, narrow(a.residual_stride), narrow(a.y_stride), narrow(a.n),
                                       GatedActivation::of(activation), a.activation.has_value()},
                      stream);
}

cudaError_t qkv_rope_cache(const QkvRopeCacheArgs& a, cudaStream_t stream) {
  using namespace detail;
  const RopeCacheArgs& r = a.heads;
  if (!is_16_bits(r.dtype) || !are_sizes({r.tokens, a.hidden})) return cudaErrorInvalidValue;
  if (r.tokens == 0) return cudaSuccess;
  const auto is_plain = [&](const RopeCacheHeads& h) {
    return h.heads > 0 && h.dim == r.q.dim && h.in == nullptr && h.norm_weight == nullptr;
  };
  if (!has_valid_outputs(r) || !is_plain(r.q) || !is_plain(r.k) || !is_plain(r.v) ||
      !has_valid_operands(a.projection()))
    return cudaErrorInvalidValue;
  return launch_fused(a.projection(), epilogue_of(r), stream);
}

}  // namespace kernelmark
