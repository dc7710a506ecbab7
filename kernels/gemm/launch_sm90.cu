// The launches of Hopper's kernels: tensor maps, as many stages as fit, and the grid.
#include <algorithm>

#include "kernels/common/launch.cuh"
#include "kernels/common/tensor_map.h"
#include "kernels/gemm/dispatch.cuh"
#include "kernels/gemm/sm90_gemm_persistent.cuh"
#include "kernels/gemm/sm90_gemm_split_k.cuh"

namespace kernelmark::detail {
namespace {

constexpr int kMaxSharedBytes = 227 << 10;

cudaError_t make_maps(OperandMaps& maps, const MatrixSpan& matrix, int box_rows) {
  const int last_rows = static_cast<int>((matrix.rows - 1) % box_rows + 1);
  const int box_cols = HopperTile::kRowBytes / matrix.element_bytes;
  const cudaError_t status = make_tensor_map(maps.whole, matrix, box_rows, box_cols);
  return status != cudaSuccess ? status : make_tensor_map(maps.last, matrix, last_rows, box_cols);
}

/// With the stages that fit beside `output_bytes`.
cudaError_t make_pipeline(PipelineParams& p, const GemmProblem& a, HopperTile tile, Multicast multicast, unsigned band,
                          int output_bytes) {
  const int room = kMaxSharedBytes - static_cast<int>(sizeof(PipelineBarriers)) - output_bytes;
  const int scale_bytes = a.fp8 ? tile.m * static_cast<int>(sizeof(float)) : 0;
  p.stages = std::min(room / (tile.stage_bytes() + scale_bytes), PipelineBarriers::kMaxStages);
  constexpr int kUnit = alignof(PipelineBarriers);
  p.ring_bytes = kUnit * (1 + ceil_div(p.stages * (tile.stage_bytes() + scale_bytes), kUnit));
  p.multicast = multicast;
  const unsigned row_units = tile.row_units(a.m, multicast);
  const unsigned band_rows = std::min(row_units, band);
  p.col_units = tile.col_units(a.n, multicast);
  p.units = row_units * p.col_units;
  p.whole_bands = row_units / band_rows;
  p.band_units = Divisor(band_rows * p.col_units);
  p.band_rows = Divisor(band_rows);
  p.last_band_rows = Divisor(std::max(1U, row_units % band_rows));
  p.slices = HopperTile::k_blocks(a);
  p.gemm = gemm_params(a);
  const int x_rows = multicast == Multicast::kX ? tile.m / 2 : tile.m;
  const int w_rows = multicast == Multicast::kW ? tile.n / 2 : tile.n;
  const cudaError_t status = make_maps(p.x, {a.x, a.m, a.k, a.x_stride, a.operand_bytes()}, x_rows);
  return status != cudaSuccess ? status : make_maps(p.w, {a.w, a.n, a.k, a.w_stride, a.operand_bytes()}, w_rows);
}

template <class T, int kIndex>
cudaError_t launch_persistent(const GemmProblem& a, const PersistentConfig& config, int sm_count, cudaStream_t stream) {
  constexpr HopperTile kTile = kPersistentTiles[kIndex];
  using Out = Outbox<T, kTile.n>;
  constexpr int kOutputBytes = kTile.consumer_warps() * Out::kBytes;
  constexpr int kTailCols = kTile.n - (Out::kPieces - 1) * Out::kPieceCols;
  constexpr int kStageBytes = kTile.stage_bytes() + kTile.m * sizeof(float);
  static_assert(sizeof(PipelineBarriers) + Out::kPieces * kStageBytes + kOutputBytes <= kMaxSharedBytes,
                "each piece of the last tile leaves through a stage of its own");

  PersistentParams p{};
  const MatrixSpan y{a.y, a.m, a.n, a.y_stride};
  cudaError_t status = make_pipeline(p.pipeline, a, kTile, config.multicast, config.band, kOutputBytes);
  if (status == cudaSuccess) status = make_tensor_map(p.y, y, 16, Out::kPieceCols);
  if (status == cudaSuccess) status = make_tensor_map(p.y_tail, y, 16, kTailCols);
  if (status != cudaSuccess) return status;

  const int cluster = blocks_that_share(config.multicast);
  const Grid grid{.blocks = std::min<std::int64_t>(p.pipeline.units, sm_count / cluster) * cluster,
                  .threads = kPersistentThreads<T, kTile.m, kTile.n>,
                  .cluster = cluster,
                  .shared_bytes = p.pipeline.ring_bytes + kOutputBytes,
                  .pdl = a.options.pdl};
  return launch(gemm_persistent<T, kTile.m, kTile.n>, grid, p, stream);
}

template <class T, int kIndex>
cudaError_t launch_split_k(const GemmProblem& a, const SplitKConfig& config, cudaStream_t stream) {
  constexpr HopperTile kTile = kSplitKTiles[kIndex];
  constexpr int kConsumers = kTile.consumer_warps() * kWarpSize;

  PipelineParams p{};
  p.groups_per_block = static_cast<int>(ceil_div(kTile.n / 8, config.split));
  const int inbox_bytes =
      config.split == 1 ? 0 : config.split * p.groups_per_block * kConsumers * static_cast<int>(sizeof(float4));
  const cudaError_t status = make_pipeline(p, a, kTile, config.multicast, kUsualBand, inbox_bytes);
  if (status != cudaSuccess) return status;
  p.longer_parts = p.slices % config.split;
  p.slices /= config.split;

  const int cluster = blocks_that_share(config.multicast);
  const Grid grid{.blocks = std::int64_t{p.units} * cluster,
                  .threads = kSplitKThreads<T, kTile.m, kTile.n>,
                  .cluster = cluster,
                  .split = config.split,
                  .shared_bytes = p.ring_bytes + inbox_bytes,
                  .pdl = a.options.pdl};
  return launch(gemm_split_k<T, kTile.m, kTile.n>, grid, p, stream);
}

}  // namespace

cudaError_t launch_gemm(const GemmProblem& args, const PersistentConfig& config, const DeviceTraits& device,
                        cudaStream_t stream) {
  return dispatch_operands(args, [&]<class T>() {
    return dispatch_index<kPersistentTiles.size()>(
        config.tile, [&]<int kIndex>() { return launch_persistent<T, kIndex>(args, config, device.sm_count, stream); });
  });
}

cudaError_t launch_gemm(const GemmProblem& args, const SplitKConfig& config, const DeviceTraits&, cudaStream_t stream) {
  return dispatch_operands(args, [&]<class T>() {
    return dispatch_index<kSplitKTiles.size()>(
        config.tile, [&]<int kIndex>() { return launch_split_k<T, kIndex>(args, config, stream); });
  });
}

}  // namespace kernelmark::detail
