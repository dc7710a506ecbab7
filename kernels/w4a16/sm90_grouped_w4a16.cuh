// Warp-specialized grouped W4A16 GEMM on Hopper, for experts with many rows.
//
// Grid: persistent.
// Warps: the mainloop's consumers; a producer warpgroup, which gathers x with cp.async, as the TMA cannot.
// Shared memory: the mainloop's stages; then the scheduler's table.
#pragma once

#include "kernels/w4a16/expert_store.cuh"
#include "kernels/w4a16/sm90_w4a16_mainloop.cuh"

namespace kernelmark::detail {

inline constexpr int kW4GroupedThreads = kW4Consumers + kWarpgroupThreads;

/// By each thread of the producer warpgroup. Rows past the group's end keep stale values, and spoil only outputs that
/// do not exist.
template <int kTokens>
__device__ __forceinline__ void load_expert_stages(const W4GroupedParams& p, std::uint32_t stages, W4Pipeline pipeline,
                                                   int thread) {
  using Stage = W4Stage<kTokens, 2>;
  constexpr int kRowBytes = 128;
  constexpr int kRowsAtOnce = kWarpgroupThreads / 8;
  constexpr int kCopies = kTokens / kRowsAtOnce;
  const GemmParams& gemm = p.w4.gemm;
  const int own_row = thread / 8;
  const int own_vector = own_row * kRowBytes + (thread ^ own_row) % 8 * kVectorBytes;
  for (GroupedScheduler<kTokens> tiles(p.scheduler, gemm, {Multicast::kNone}); !tiles.done(); tiles.advance()) {
    const WorkTile tile = tiles.tile();
    const auto first_row = [&](int panel) { return p.first_row(tile, PackedLayout::kPanelRows, panel / 2, panel % 2); };
    const int rows_left = tile.row_end - tile.row - own_row;
    int rows[kCopies];
#pragma unroll
    for (int i = 0; i < kCopies; ++i) rows[i] = p.x_row(tile, own_row + i * kRowsAtOnce);
#pragma unroll 1
    for (int k_block = 0; k_block < p.w4.layout.k_blocks; ++k_block, pipeline.advance()) {
      const std::uint32_t stage = stages + pipeline.stage() * p.w4.stage_bytes;
      pipeline.producer_acquire();
      if (thread == 0)
        Stage::load_weights(p.w4.layout, p.w4.matrix(tile.group), first_row, k_block, stage, pipeline.full_barrier(),
                            0);
#pragma unroll 1
      for (int half = 0; half < 2; ++half) {
        const int col = (2 * k_block + half) * PackedLayout::kBlockK / 2 + thread % 8 * 8;
        const auto* const x = static_cast<const std::uint16_t*>(gemm.x) + (col < gemm.k ? col : 0);
#pragma unroll
        for (int i = 0; i < kCopies; ++i) {
          ptx::cp_async_if(i * kRowsAtOnce < rows_left,
                           stage + half * Stage::kXHalfBytes + own_vector + i * kRowsAtOnce * kRowBytes,
                           row_of(x, rows[i], gemm.x_stride), col < gemm.k);
        }
      }
      ptx::cp_async_mbarrier_arrive(pipeline.full_barrier());
    }
  }
  ptx::cp_async_commit();
  ptx::cp_async_wait<0>();
}

template <class Kind, int kTokens>
__global__ void __launch_bounds__(kW4GroupedThreads, 1) grouped_w4a16_wgmma(const __grid_constant__ W4GroupedParams p) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)  // Without setmaxnreg the sums would spill.
  extern __shared__ __align__(1024) char stages[];
  __shared__ StageBarriers barriers[W4Config::kMaxStages];
  const int warp = ptx::warp_uniform(threadIdx.x / kWarpSize);
  const W4Pipeline pipeline(ptx::shared_address(barriers), p.w4.stages);
  if (warp < p.w4.stages && ptx::elect_one()) {
    pipeline.init(warp, 1 + kWarpgroupThreads, kW4Consumers);
    ptx::fence_mbarrier_init();
  }
  GroupedScheduler<kTokens>::prepare(p.scheduler);
  ptx::wait_and_launch_dependents_if(p.w4.gemm.pdl);

  if (warp >= W4Config::kWgmmaWarps) {
    ptx::setmaxnreg_dec<56>();
    return load_expert_stages<kTokens>(p, ptx::shared_address(stages), pipeline, threadIdx.x - kW4Consumers);
  }

  ptx::setmaxnreg_inc<224>();
  W4Consumer<Kind, kTokens, 2, /*kGathers=*/true> consumer(p.w4, stages, pipeline, warp);
  for (GroupedScheduler<kTokens> tiles(p.scheduler, p.w4.gemm, {Multicast::kNone}); !tiles.done(); tiles.advance()) {
    float d[kTokens];
    consumer.multiply(d, p.w4.layout.k_blocks);
    const WorkTile tile = tiles.tile();
    const auto first_row = [&](int side) {
      return p.first_row(tile, PackedLayout::kPanelRows, warp / 4, side) + warp % 4 * PackedLayout::kTileRows;
    };
    const ExpertStore<Kind, kTokens> store(p, tile, first_row(0), first_row(1));
#pragma unroll
    for (int token = 0; token < kTokens; token += 8) {
      if (tile.row + token < tile.row_end) store(token, d + token / 2, d + (kTokens + token) / 2);
    }
  }
#endif
}

}  // namespace kernelmark::detail
