// The entry point: checks the arguments, and chooses a tile.
#include "kernels/common/dispatch.cuh"
#include "kernels/common/launch.cuh"
#include "kernels/common/operands.h"
#include "kernels/gemm/sm80_gemm_batched.cuh"

namespace kernelmark {
namespace detail {
namespace {

using SmallTile = BatchedTile<1, 2, 16, 9>;
using MediumTile = BatchedTile<2, 4, 16, 8>;
using LargeTile = BatchedTile<2, 4, 32, 4>;

bool serves_operands(const BatchedGemmArgs& a) {
  const RowOperands operands[] = {{a.dtype, a.heads * a.k, {{a.x, a.x_stride}}},
                                  {a.dtype, a.k, {{a.w, a.w_stride}}},
                                  {a.dtype, (a.heads - 1) * a.y_head_cols() + a.n, {{a.y, a.y_stride}}}};
  return (a.n | a.y_head_stride) % 8 == 0 && a.y_head_cols() >= a.n &&
         are_sizes({a.x_stride, a.w_stride, a.y_stride}) &&
         std::ranges::all_of(operands, [](const RowOperands& rows) { return rows.valid() && rows.in_vectors(); });
}

template <class Tile>
std::int64_t tiles_per_head(const BatchedGemmArgs& a) {
  return ceil_div(a.m, Tile::kM) * ceil_div(a.n, Tile::kN);
}

template <class Tile>
cudaError_t launch_tile(const BatchedGemmArgs& a, cudaStream_t stream) {
  const auto stages = static_cast<int>(std::min<std::int64_t>(ceil_div(a.k, Tile::kK), Tile::kStages));
  const Grid grid{.blocks = tiles_per_head<Tile>(a),
                  .threads = Tile::kThreads,
                  .layers = static_cast<int>(a.heads),
                  .shared_bytes = stages * Tile::kStageBytes,
                  .pdl = a.options.pdl};
  return dispatch_16_bits(a.dtype, [&]<class T>() { return launch(gemm_batched<T, Tile>, grid, a, stream); });
}

}  // namespace
}  // namespace detail

cudaError_t batched_gemm(const BatchedGemmArgs& args, cudaStream_t stream) {
  using namespace detail;
  constexpr std::int64_t kMaxHeads = 65535;
  if (!is_16_bits(args.dtype) || !are_sizes({args.heads, args.m, args.n, args.k, args.y_head_stride}) ||
      args.heads > kMaxHeads)
    return cudaErrorInvalidValue;
  if (args.heads == 0 || args.m == 0 || args.n == 0) return cudaSuccess;
  if (!serves_operands(args)) return cudaErrorInvalidValue;

  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(args.options, device); status != cudaSuccess) return status;
  BatchedGemmArgs a = args;
  a.options.pdl = a.options.pdl && device.hopper;
  // The largest tile that has tokens for its rows, and still gives most SMs a block.
  const auto suits = [&]<class Tile>(Tile) {
    return 2 * a.m > Tile::kM && 4 * a.heads * tiles_per_head<Tile>(a) >= 3L * device.sm_count;
  };
  if (suits(LargeTile{})) return launch_tile<LargeTile>(a, stream);
  return suits(MediumTile{}) ? launch_tile<MediumTile>(a, stream) : launch_tile<SmallTile>(a, stream);
}

}  // namespace kernelmark
