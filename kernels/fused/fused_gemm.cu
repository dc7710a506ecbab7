// The host side of fused_gemm() and qkv_rope_cache(): check the arguments, choose a kernel, launch it.
#include <bit>

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/fused/arguments.h"
#include "kernels/fused/epilogues.cuh"
#include "kernels/fused/sm80_fused_gemm.cuh"
#include "kernels/fused/sm80_fused_gemv.cuh"

namespace kernelmark {
namespace detail {
namespace {

bool has_valid_operands(const FusedGemmArgs& a) {
  const auto in_vectors = [&](const void* data, std::int64_t stride) {
    return holds_rows(data, stride, a.k, kVectorBytes) && (stride | a.k) % 8 == 0;
  };
  return a.k > 0 && a.m <= kMaxFusedGemmTokens && in_vectors(a.x, a.x_stride) && in_vectors(a.w, a.w_stride) &&
         lies_on(a.norm_weight, kVectorBytes) && (a.norm_weight == nullptr || a.k <= kMaxFusedNormCols) &&
         lies_on(a.bias, 2);
}

FusedOperands operands_of(const FusedGemmArgs& a) {
  return {.x = a.x,
          .norm_weight = a.norm_weight,
          .w = a.w,
          .bias = a.bias,
          .m = narrow(a.m),
          .k = narrow(a.k),
          .x_stride = narrow(a.x_stride),
          .w_stride = narrow(a.w_stride),
          .eps = a.eps,
          .inverse_k = 1 / static_cast<float>(a.k),
          .weights_first = a.options.pdl && a.options.constant_weights};
}

template <class T, class Epilogue>
cudaError_t launch_config(const FusedGemmArgs& a, const FusedGemvConfig& config, const Epilogue& epilogue,
                          cudaStream_t stream) {
  const FusedTile& tile = kFusedGemvTiles.at(config.tile);
  const Grid grid{.blocks = ceil_div(tile.tiles_along_n(a), config.block_tiles),
                  .threads = dim3(kWarpSize, config.warps),
                  .shared_bytes = config.shared_bytes(),
                  .pdl = a.options.pdl,
                  .rows = static_cast<int>(ceil_div(a.m, tile.tokens())),
                  .carveout = cudaSharedmemCarveoutMaxShared};
  return dispatch_index<kFusedGemvTiles.size()>(config.tile, [&]<int kIndex>() {
    return launch(fused_gemv<T, kIndex, Epilogue>, grid,
                  {operands_of(a), config, narrow(tile.tiles_along_n(a)), epilogue}, stream);
  });
}

template <class T, class Epilogue>
cudaError_t launch_config(const FusedGemmArgs& a, const FusedGemmConfig& config, const Epilogue& epilogue,
                          cudaStream_t stream) {
  const FusedTile& tile = kFusedGemmTiles.at(config.tile);
  // Larger clusters need spare places, since they must find theirs within one group of SMs.
  const Grid grid{.blocks = tile.tiles_along_n(a),
                  .threads = dim3(kWarpSize, config.warps),
                  .split = config.split,
                  .shared_bytes = config.shared_bytes(),
                  .pdl = a.options.pdl,
                  .rows = static_cast<int>(ceil_div(a.m, tile.tokens())),
                  .spreads = config.split <= 2,
                  .carveout = cudaSharedmemCarveoutMaxShared};
  const int split_log2 = std::countr_zero(static_cast<unsigned>(config.split));
  return dispatch_index<kFusedGemmTiles.size()>(config.tile, [&]<int kIndex>() {
    const auto kernel = config.warps == FusedGemmConfig::kNarrowWarps ? fused_gemm_split_k<T, kIndex, true, Epilogue>
                                                                      : fused_gemm_split_k<T, kIndex, false, Epilogue>;
    return launch(kernel, grid, {operands_of(a), split_log2, epilogue}, stream);
  });
}

template <class Epilogue>
cudaError_t launch_fused(FusedGemmArgs a, const Epilogue& epilogue, cudaStream_t stream) {
  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  a.options.pdl = a.options.pdl && device.hopper;
  return dispatch_16_bits(a.dtype, [&]<class T>() {
    return std::visit([&](const auto& config) { return launch_config<T>(a, config, epilogue, stream); },
                      choose_fused_config(a, device));
  });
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
