// Grouped W4A16 GEMM on mma.sync, for experts with few rows, and for any on cards without wgmma.
//
// Grid: persistent, with several small blocks on an SM, so that one starts a tile while the others stream.
// Shared memory: the mainloop's; the sums of the warps along k; the scheduler's table.
#pragma once

#include "kernels/w4a16/expert_store.cuh"
#include "kernels/w4a16/sm80_w4a16_mainloop.cuh"

namespace kernelmark::detail {

/// The warps along k deal the tiles of 8 tokens out among them. Returns with `d` summed for this warp's.
template <int kTokenTiles>
__device__ __forceinline__ void sum_over_warps(float (&d)[2][kTokenTiles][4], char* buffer) {
  constexpr int kFragments = 2 * kTokenTiles;
  auto* const sums =
      reinterpret_cast<float4*>(buffer) + threadIdx.y * blockDim.z * kFragments * kWarpSize + threadIdx.x;
#pragma unroll
  for (int i = 0; i < kFragments; ++i)
    sums[(threadIdx.z * kFragments + i) * kWarpSize] = bit_cast<float4>(d[i % 2][i / 2]);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kFragments; ++i) {
    if ((i / 2 & (blockDim.z - 1)) != threadIdx.z) continue;
    Floats<4> sum{};
    for (int way = 0; way < blockDim.z; ++way)
      sum += bit_cast<Floats<4>>(float4(sums[(way * kFragments + i) * kWarpSize]));
#pragma unroll
    for (int j = 0; j < 4; ++j) d[i % 2][i / 2][j] = sum.values[j];
  }
}

template <class Kind, int kTokens>
__global__ void __launch_bounds__((W4Tile{false, kTokens, 2}.most_warps() * kWarpSize), 1)
    grouped_w4a16_mma(const __grid_constant__ W4GroupedParams p) {
  using Mainloop = W4MmaMainloop<Kind, kTokens, 2, /*kGathers=*/true>;
  using Scheduler = GroupedScheduler<kTokens>;
  constexpr int kRows = PackedLayout::kTileRows;
  extern __shared__ __align__(128) char stages[];
  const GemmParams& gemm = p.w4.gemm;
  Scheduler::prepare(p.scheduler);

  Scheduler tiles(p.scheduler, gemm, {Multicast::kNone});
  const auto first_row = [&](const WorkTile& tile, int side) { return p.first_row(tile, kRows, threadIdx.y, side); };
  const auto mainloop_of = [&](const WorkTile& tile) {
    return Mainloop(p.w4, stages,
                    {.w = p.w4.matrix(tile.group),
                     .row_tiles = {first_row(tile, 0) / unsigned{kRows}, first_row(tile, 1) / unsigned{kRows}},
                     .k = {0, p.w4.layout.k_blocks},
                     .tokens = tile.row_end - tile.row,
                     .x_row = p.x_row(tile, threadIdx.x)});
  };
  if (gemm.constant_weights && !tiles.done()) mainloop_of(tiles.tile()).prefetch_weights();
  ptx::wait_and_launch_dependents_if(gemm.pdl);

  for (; !tiles.done(); tiles.advance()) {
    const WorkTile tile = tiles.tile();
    typename Mainloop::Sums d = {};
    mainloop_of(tile).multiply(d,
                               [&] { RowTerms<Kind>::prefetch(p.w4, first_row(tile, threadIdx.x % 2), tile.group); });
    const ExpertStore<Kind, kTokens> store(p, tile, first_row(tile, 0), first_row(tile, 1));
    // Either barrier also keeps the next tile's x out until all warps have read this one's.
    blockDim.z > 1 ? sum_over_warps(d, stages + p.w4.pipeline_bytes) : __syncthreads();
#pragma unroll
    for (int j = 0; j < kTokens / 8; ++j) {
      if ((j & (blockDim.z - 1)) == threadIdx.z) store(8 * j, d[0][j], d[1][j]);
    }
  }
}

}  // namespace kernelmark::detail
