// Warp-specialized W4A16 GEMM on Hopper, for more than 16 tokens.
//
// Grid: persistent; or tiles x split-K, where the blocks of one tile are a cluster.
// Warps: the mainloop's consumers, and a producer warp that loads x by TMA.
// Shared memory: the mainloop's stages; then the buffer of the split-K sum.
#pragma once

#include "kernels/gemm/epilogue/sm90_split_k_sum.cuh"
#include "kernels/w4a16/sm90_w4a16_mainloop.cuh"
#include "kernels/w4a16/transposed_store.cuh"

namespace kernelmark::detail {

template <int kTokens, int kPanels>
struct W4WgmmaParams {
  static constexpr int kCols = 2 * kPanels * PackedLayout::kPanelRows;
  static constexpr int kBlocksPerSm = W4Tile{true, kTokens, kPanels}.wgmma_blocks_per_sm();
  /// A lone block's consumers take registers from a whole warpgroup.
  static constexpr int kThreads = kW4Consumers + (kBlocksPerSm == 1 ? kWarpgroupThreads : kWarpSize);
  using Scheduler = PersistentScheduler<kTokens, kCols>;
  using Sum = SplitKSum<W4Config::kWgmmaWarps * PackedLayout::kTileRows, kTokens * kPanels>;

  /// Under split-K, a block has one tile and its own K range.
  [[nodiscard]] __device__ KRange k_of(const WorkTile& tile) const {
    const int first = blockIdx.y * range_blocks;
    return gridDim.y > 1 ? KRange{first, min(range_blocks, w4.layout.k_blocks - first)} : tile.k;
  }

  W4Params w4;
  typename Scheduler::Params scheduler;
  int range_blocks;
  int share;
  CUtensorMap x;
};

/// By one thread. Under a dependent launch, constant weights fill the pipeline before the wait.
template <int kTokens, int kPanels>
__device__ __forceinline__ void load_w4_stages(const W4WgmmaParams<kTokens, kPanels>& p, std::uint32_t stages,
                                               W4Pipeline pipeline) {
  using Scheduler = typename W4WgmmaParams<kTokens, kPanels>::Scheduler;
  using Stage = W4Stage<kTokens, kPanels>;
  const auto load_weights = [&](const WorkTile& tile, int k_block, const W4Pipeline& at) {
    const auto first_row = [&](int panel) { return tile.col + panel * PackedLayout::kPanelRows; };
    Stage::load_weights(p.w4.layout, p.w4.matrix(0), first_row, k_block, stages + at.stage() * p.w4.stage_bytes,
                        at.full_barrier(), 2 * Stage::kXHalfBytes);
  };
  Scheduler tiles(p.scheduler, p.w4.gemm, {Multicast::kNone});
  int loaded = 0;
  if (p.w4.gemm.pdl) {
    const KRange k = p.k_of(tiles.tile());
    const int early = p.w4.gemm.constant_weights ? min(k.count, p.w4.stages) : 0;
#pragma unroll 1
    for (W4Pipeline at = pipeline; loaded < early; ++loaded, at.advance()) load_weights(tiles.tile(), k[loaded], at);
    ptx::griddepcontrol_wait();
    ptx::launch_dependents();
  }

  for (; !tiles.done(); tiles.advance(), loaded = 0) {
    const WorkTile tile = tiles.tile();
    const KRange k = p.k_of(tile);
#pragma unroll 1
    for (int i = 0; i < k.count; ++i, pipeline.advance()) {
      if (i >= loaded) {
        pipeline.producer_acquire();
        load_weights(tile, k[i], pipeline);
      }
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        ptx::tma_load(stages + pipeline.stage() * p.w4.stage_bytes + half * Stage::kXHalfBytes, p.x,
                      (2 * k[i] + half) * PackedLayout::kBlockK / 2, tile.row, pipeline.full_barrier());
      }
    }
  }
}

template <class Kind, int kTokens, int kPanels>
__global__ void __launch_bounds__((W4WgmmaParams<kTokens, kPanels>::kThreads),
                                  (W4WgmmaParams<kTokens, kPanels>::kBlocksPerSm))
    gemm_w4a16_wgmma(const __grid_constant__ W4WgmmaParams<kTokens, kPanels> p) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)  // Without setmaxnreg the sums would spill.
  using Params = W4WgmmaParams<kTokens, kPanels>;
  using Store = TransposedStore<Kind>;
  extern __shared__ __align__(1024) char stages[];
  __shared__ StageBarriers barriers[W4Config::kMaxStages];
  __shared__ std::uint64_t all_arrived;
  const GemmParams& gemm = p.w4.gemm;
  const int warp = ptx::warp_uniform(threadIdx.x / kWarpSize);
  const bool splits = gridDim.y > 1;
  const W4Pipeline pipeline(ptx::shared_address(barriers), p.w4.stages);
  const typename Params::Sum sum(stages + p.w4.pipeline_bytes, all_arrived, p.share);
  if (warp < p.w4.stages && ptx::elect_one()) {
    pipeline.init(warp, 1, kW4Consumers);
    if (warp == 0) ptx::prefetch_tensor_map(p.x);
    if (warp == 1) sum.init();
    ptx::fence_mbarrier_init();
  }
  __syncthreads();
  if (splits) ptx::cluster_arrive_relaxed();

  if (warp >= W4Config::kWgmmaWarps) {
    if constexpr (Params::kBlocksPerSm == 1) ptx::setmaxnreg_dec<40>();
    if (warp == W4Config::kWgmmaWarps && ptx::elect_one()) load_w4_stages(p, ptx::shared_address(stages), pipeline);
    __syncwarp();
    if (splits) ptx::cluster_wait();
    return;
  }

  ptx::wait_and_launch_dependents_if(gemm.pdl);
  if constexpr (Params::kBlocksPerSm == 1) ptx::setmaxnreg_inc<232>();
  W4Consumer<Kind, kTokens, kPanels> consumer(p.w4, stages, pipeline, warp);
  for (typename Params::Scheduler tiles(p.scheduler, gemm, {Multicast::kNone}); !tiles.done(); tiles.advance()) {
    const WorkTile tile = tiles.tile();
    float d[kPanels * kTokens / 2];
    consumer.multiply(d, p.k_of(tile).count);
    if (splits) {
      if (threadIdx.x == 0) sum.expect(W4Config::kWgmmaWarps);
      __syncwarp();
      ptx::cluster_wait();
      sum.push(d, {Multicast::kNone});
      sum.reduce([&](int at, float(&sums)[4]) {
        Store(p.w4, tile.col + consumer.first_col(at / kTokens))(tile.row + at % kTokens, sums);
      });
      return;
    }
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      const Store store(p.w4, tile.col + consumer.first_col(panel));
#pragma unroll
      for (int token = 0; token < kTokens; token += 8) store(tile.row + token, d + (panel * kTokens + token) / 2);
    }
  }
#endif
}

}  // namespace kernelmark::detail
