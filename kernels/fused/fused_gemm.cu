// The host side: check the arguments, fit a block into half an SM, launch.
#include <bit>
#include <cstdlib>  //LAB

#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/fused/sm80_fused_gemm.cuh"

namespace kernelmark {
namespace detail {
namespace {

int lab(const char* name, int usual) { return std::getenv(name) ? std::atoi(std::getenv(name)) : usual; }  // LAB

bool is_valid(const FusedGemmArgs& a) {
  const bool has_norm = a.norm_weight != nullptr;
  const RowOperands inputs(a.dtype, a.k, {{a.x, a.x_stride}, {a.w, a.w_stride}, {has_norm ? a.norm_weight : a.x, a.k}});
  const bool known = !a.activation || (*a.activation >= Activation::kSwiglu && *a.activation <= Activation::kClamped);
  return known && a.k > 0 && a.n <= kMaxSize / 2 && fused_gemm_holds(a.m, a.k, has_norm) && inputs.valid() &&
         inputs.in_vectors() && holds_rows(a.y, a.y_stride, a.n, 2) && lies_on(a.bias, 2) &&
         (a.residual == nullptr || holds_rows(a.residual, a.residual_stride, a.n, 2));
}

FusedGemmParams params_of(const FusedGemmArgs& a) {
  using Tile = FusedGemmTile;
  const bool gated = a.activation.has_value();
  return {.args = a,
          .activation = GatedActivation::of(a.activation.value_or(Activation::kSwiglu)),
          .gated = gated,
          .tiles = static_cast<int>(ceil_div(gated ? 2 * a.n : a.n, Tile::kRows)),
          .chunks = static_cast<int>(ceil_div(2 * a.k, Tile::kChunkVectors * kVectorBytes)),
          .tiles_per_round = static_cast<int>(Tile::kRoundSums / (Tile::kRows * a.m)),
          .token_lanes_log2 = std::countr_zero(kWarpSize / std::bit_ceil(static_cast<unsigned>(a.m))),
          .prefetched_chunks = lab("FG_PRE", 0),
          .lab = lab("FG_LAB", 0)};
}

int shared_bytes(const FusedGemmParams& p, int warps) {
  using Tile = FusedGemmTile;
  const std::int64_t stages = warps * Tile::kStages * sizeof(WeightStream<__half>::Stage);
  const std::int64_t sums = warps * Tile::kRoundSums * sizeof(float);
  return static_cast<int>(stages + p.args.m * Tile::x_pitch(p.chunks) * kVectorBytes +
                          std::max(sums, p.args.norm_weight != nullptr ? 2 * p.args.k : 0));
}

Grid grid_of(const FusedGemmParams& p, const DeviceTraits& device) {
  using Tile = FusedGemmTile;
  constexpr int kOtherBytes = 1024;  // Static, and half of what the driver keeps for the second block.
  const int room = device.shared_bytes_per_block / (device.hopper && !lab("FG_WHOLE", 0) ? 2 : 1) - kOtherBytes;
  const std::int64_t tiles_per_block = ceil_div(p.tiles, device.sm_count);
  auto warps = static_cast<int>(std::clamp<std::int64_t>(ceil_div(tiles_per_block * p.chunks, lab("FG_DIV", 2)),
                                                         Tile::kMinWarps, lab("FG_WARPS", Tile::kMaxWarps)));
  while (warps > Tile::kMinWarps && shared_bytes(p, warps) > room) --warps;
  return {.blocks = ceil_div(p.tiles, tiles_per_block),
          .threads = dim3(kWarpSize, warps),
          .shared_bytes = shared_bytes(p, warps),
          .pdl = p.args.options.pdl};
}

}  // namespace
}  // namespace detail

cudaError_t fused_gemm(const FusedGemmArgs& args, cudaStream_t stream) {
  using namespace detail;
  if (!is_16_bits(args.dtype) || !are_sizes({args.m, args.n, args.k})) return cudaErrorInvalidValue;
  if (args.m == 0 || args.n == 0) return cudaSuccess;
  if (!is_valid(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  FusedGemmParams p = params_of(args);
  p.args.options.pdl = args.options.pdl && device.hopper;
  return dispatch_16_bits(args.dtype, [&]<class T>() { return launch(gemm_fused<T>, grid_of(p, device), p, stream); });
}

}  // namespace kernelmark
