// The shared memory of Hopper's MLA decode, and the producer warp that fills it.
#pragma once

#include "kernels/attention/decode_scheduler.cuh"
#include "kernels/attention/sm90_swizzled_tile.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/sm90_pipeline.cuh"

namespace kernelmark::detail {

struct LatentParams {
  DecodeParams decode;
  int box_keys;
  bool paired;  ///< Two blocks with the same keys are a cluster. Each loads half of a stage, for both.
  CUtensorMap cache;
};

using LatentTile = SwizzledTile<kLatentSide, kMaxLatentDim + kMaxRopeDim>;
using LatentPipeline = Pipeline<Scope::kCluster>;

/// What the output of a row is multiplied by: before a step's values are added, and after the last step's.
struct alignas(8) RowFactors {
  float before;
  float after;
};

/// A stage goes round: the producer fills it, the score warpgroup finds its weights, and the output warpgroups add its
/// values. The pipeline's full barrier says that the weights are there.
struct LatentShared {
  static constexpr int kStages = 2;
  static constexpr int kPartPanels = 3;  ///< A stage lands in parts, so that its first wgmmas need not wait for all.
  static constexpr int kParts = LatentTile::kPanels / kPartPanels;
  static constexpr int kOutputWarps = 8;

  LatentTile q;
  LatentTile stages[kStages];  ///< Once the scores are found, the last panel holds the weights. It is never a value.
  RowFactors factors[kStages][kLatentSide];
  StageBarriers barriers[kStages];
  std::uint64_t parts_landed[kStages][kParts];

  __device__ LatentPipeline pipeline() const { return {ptx::shared_address(barriers), kStages}; }

  __device__ std::uint32_t landed(int stage, int part) const { return ptx::shared_address(&parts_landed[stage][part]); }

  __device__ void init_barriers(bool paired) {
#pragma unroll
    for (int stage = 0; stage < kStages; ++stage) {
      pipeline().init(stage, kWarpgroupThreads, kOutputWarps * (kWarpSize + paired));
#pragma unroll
      for (int part = 0; part < kParts; ++part) ptx::mbarrier_init(landed(stage, part), 1);
    }
    ptx::fence_mbarrier_init();
  }
};

/// Each lane sees to one box of a step. A pair's two stages are too busy to hide a trip to DRAM, so it asks the L2 for
/// a step more. A lone block is bound by DRAM, and a tenth slower if it does.
template <class Scheduler>
__device__ __forceinline__ void load_latents(const LatentParams& p, LatentShared& shared, int kv_head,
                                             Scheduler& scheduler) {
  const AttentionParams& a = p.decode.attention;
  const int own_row = threadIdx.x % kWarpSize * p.box_keys;
  const int rank = p.paired ? ptx::cluster_rank() : 0;
  const auto is_own = [&](int panel) { return !p.paired || panel % 2 == rank; };
  LatentPipeline pipeline = shared.pipeline();

  while (scheduler.has_next()) {
    const KvSplit split = scheduler.next();
    const auto has_box = [&](int token) { return own_row < kLatentSide && token + own_row < split.end; };
    int token = split.first;
    int page = page_of(a, split.sequence, token + own_row);
    do {
      const int next_page = page_of(a, split.sequence, token + split.hop + own_row);
      const int boxes = __popc(__ballot_sync(kWholeWarp, has_box(token)));
      pipeline.producer_acquire();
      if (const int lane = threadIdx.x % kWarpSize; lane < LatentShared::kParts) {
        ptx::mbarrier_arrive_expect_tx(shared.landed(pipeline.stage(), lane),
                                       boxes * p.box_keys * LatentShared::kPartPanels * LatentTile::kRowBytes);
      }
      __syncwarp();
      if (has_box(token)) {
        const int slot = slot_of(a, token + own_row);
#pragma unroll
        for (int panel = 0; panel < LatentTile::kPanels; ++panel) {
          const std::uint32_t to = ptx::shared_address(shared.stages[pipeline.stage()].panels[panel][own_row]);
          const std::uint32_t landed = shared.landed(pipeline.stage(), panel / LatentShared::kPartPanels);
          if (!p.paired) {
            ptx::tma_load(to, p.cache, panel * kPanelCols, slot, kv_head, page, landed);
          } else if (is_own(panel)) {
            ptx::tma_load_multicast(to, p.cache, panel * kPanelCols, slot, kv_head, page, landed);
          }
        }
      }
      token += split.hop;
      page = next_page;
      if (p.paired && has_box(token)) {
#pragma unroll
        for (int panel = 0; panel < LatentTile::kPanels; ++panel) {
          if (is_own(panel))
            ptx::tma_prefetch_to_l2(p.cache, panel * kPanelCols, slot_of(a, token + own_row), kv_head, page);
        }
      }
      pipeline.advance();
    } while (token < split.end);
  }

  // A block must outlive its peer's last arrivals.
  for (int stage = 0; stage < LatentShared::kStages && p.paired; ++stage, pipeline.advance())
    pipeline.producer_acquire();
}

}  // namespace kernelmark::detail
