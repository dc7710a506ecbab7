// What Hopper's mainloops share: a pipeline of stages that the TMA fills and wgmma reads.
//
// Warps: the consumers come first, a warpgroup for each 64 rows of the tile. Then come a producer warp for w and one
// for x: one thread cannot issue both loads as fast as a small tile uses them.
// Shared memory: a stage is one k-block, [rows of x, then rows of w][128 bytes of K], with the 128-byte swizzle.
// Multicast: each block of a pair loads half of the shared operand for both, so a stage is free once both are done.
// Grouped: the producers are those of sm90_grouped_loads.cuh.
#pragma once

#include <initializer_list>

#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/ptx_wgmma.cuh"
#include "kernels/common/sm90_pipeline.cuh"
#include "kernels/gemm/mainloop/sm90_grouped_loads.cuh"
#include "kernels/gemm/mainloop/sm90_params.h"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

struct alignas(kMainloopHeaderBytes) MainloopHeader {
  static constexpr int kScales = 192;

  StageBarriers stages[kMaxStages];
  std::uint64_t epilogue_barrier;
  alignas(16) float w_scales[kScales];  ///< FP8's block scales, by stage.
};
static_assert(sizeof(MainloopHeader) == kMainloopHeaderBytes);

/// Where a tile's rows of x come from: one matrix, a group's run of rows, or rows that an index names.
enum class RowSource { kDense, kGrouped, kGathered };

/// With `kSwapped`, a warpgroup has all of x and 128 rows of w: where x is gathered, 64 of gate and 64 of up.
template <class T, int kTileM, int kTileN, RowSource kSource, bool kSwapped = false>
class OperandStages {
 public:
  using Element = T;
  static constexpr int kM = kTileM;
  static constexpr int kN = kTileN;
  static constexpr bool kGrouped = kSource != RowSource::kDense;
  static constexpr bool kGathers = kSource == RowSource::kGathered;
  static constexpr int kConsumerWarps = kSwapped ? kN / 2 / 16 : HopperTile{kM, kN}.consumer_warps();
  static constexpr int kLoadWarps = kGathers ? 1 + kGatherThreads / kWarpSize : 2;
  /// What the producers of a wide tile keep, when they give the rest to the consumers.
  static constexpr int kProducerRegisters = !kGathers ? 40 : kIsE4m3<T> ? 56 : 88;
  static constexpr int kRowBytes = HopperTile::kRowBytes;
  static constexpr int kStageBytes = HopperTile{kM, kN}.stage_bytes();
  static constexpr int kWgmmaBytes = 32;  ///< Of K.
  static_assert(kSwapped ? kN % 128 == 0 && kM % 8 == 0 : kM % 64 == 0 && kN % 8 == 0,
                "a wgmma has 64 rows, and the swizzle repeats every 8");

  [[nodiscard]] __device__ int warp() const { return warp_; }
  [[nodiscard]] __device__ MulticastPair pair() const { return {p_.multicast}; }

  /// Waits until the barriers are ready in this block and its peer. Consumers call it first; produce() does for the
  /// others.
  __device__ void synchronize() const { pair().size() > 1 ? ptx::cluster_sync_relaxed() : ptx::block_sync(); }

  /// The shared-memory address of a stage.
  [[nodiscard]] __device__ std::uint32_t stage(int index) const {
    return header_ + kMainloopHeaderBytes + index * kStageBytes;
  }

 protected:
  /// By all threads. Beside the loads, `more_producers` threads arrive on each full barrier. A consumer warp's
  /// consumer_release_remote() arrives once in each block of the pair. But an arrival vouches only for its own thread's
  /// reads, so where lanes read a stage themselves, it leaves this block to the consumer_release() of every lane.
  __device__ OperandStages(const MainloopParams& p, const MainloopMaps& maps, MainloopHeader& header,
                           int more_producers, bool every_lane_releases)
      : p_(p),
        maps_(maps),
        header_(ptx::warp_uniform(ptx::shared_address(&header))),
        warp_(ptx::warp_uniform(threadIdx.x / kWarpSize)),
        first_rank_(ptx::cluster_rank() - pair().side()),
        pipeline_(header_, p.stages),
        x_descriptor_(ptx::k_major_descriptor(stage(0) + (kSwapped ? 0 : warp_ / 4 * 64) * kRowBytes)),
        w_descriptor_(
            ptx::k_major_descriptor(stage(0) + (kM + (kSwapped ? warp_ / 4 * (kGathers ? 64 : 128) : 0)) * kRowBytes)) {
    // The producers have the longest way to go, so consumers see to the tensor maps and the barriers.
    if (threadIdx.x == 0) {
      ptx::prefetch_tensor_map(maps.w.whole);
      if constexpr (!kGathers) ptx::prefetch_tensor_map(maps.x.whole);
      if constexpr (!kGrouped) {
        for (const CUtensorMap* map : {&maps.w.last, &maps.x.last}) ptx::prefetch_tensor_map(*map);
      }
    }
    // A warp initialises one barrier at a time, whichever lanes ask, so four warps share them out.
    if (warp_ < 4 && ptx::elect_one()) {
#pragma unroll
      for (int i = 0; i < kMaxStages; i += 4)
        pipeline_.init(i + warp_, (kGathers ? 1 + kGatherThreads : 2) + more_producers,
                       kConsumerWarps * ((every_lane_releases ? kWarpSize : 1) + pair().size() - 1));
      ptx::fence_mbarrier_init();
    }
    __syncwarp();
    if (warp_ >= kConsumerWarps) return;
    const int lane = threadIdx.x % kWarpSize;
    pipeline_.release_to_if(lane < pair().size() && !(every_lane_releases && lane == pair().side()),
                            first_rank_ + lane);
  }

  /// By any warp but a consumer. The first kLoadWarps load all of the scheduler's tiles.
  template <class Scheduler>
  __device__ void load_operands(Scheduler& scheduler) {
    if constexpr (kGrouped) {
      synchronize();
      GroupedProducer<T, kM, kN> producer(p_, stage(0), pipeline_);
      if (warp_ == kConsumerWarps) {
        producer.load_w(scheduler, maps_.w.whole);
      } else if (warp_ < kConsumerWarps + kLoadWarps) {
        kGathers ? producer.gather_x(scheduler, threadIdx.x - (kConsumerWarps + 1) * kWarpSize)
                 : producer.load_x(scheduler, maps_.x.whole);
      }
    } else if (warp_ == kConsumerWarps) {
      load_operand<Multicast::kW>(scheduler);
    } else if (warp_ == kConsumerWarps + 1) {
      load_operand<Multicast::kX>(scheduler);
    } else {
      synchronize();
    }
  }

  /// By a consumer, before it reads the current stage.
  __device__ void wait_for_stage() const {
    pipeline_.consumer_wait();
    if constexpr (kGathers) ptx::fence_proxy_async();  // cp.async writes through the generic proxy.
  }

  /// Issues the current stage's wgmmas as one group, for `kCols` of the tile's columns.
  template <int kCols>
  __device__ void issue_wgmmas(float (&d)[kCols / 2], int first_col, bool accumulate) const {
    ptx::wgmma_fence();
#pragma unroll
    for (int bytes = 0; bytes < kRowBytes; bytes += kWgmmaBytes) {
      ptx::wgmma<T, kCols>(d, x_descriptor_ + bytes, w_descriptor_ + (first_col * kRowBytes + bytes),
                           bytes > 0 || accumulate);
    }
    ptx::wgmma_commit();
  }

  /// Moves a consumer on, and returns the stage that it leaves.
  __device__ int leave_stage() {
    const int left = pipeline_.stage();
    pipeline_.advance();
    x_descriptor_ = x_descriptor_ + (pipeline_.stage() - left) * kStageBytes;
    w_descriptor_ = w_descriptor_ + (pipeline_.stage() - left) * kStageBytes;
    return left;
  }

  const MainloopParams& p_;
  const MainloopMaps& maps_;
  std::uint32_t header_;
  int warp_;
  int first_rank_;  // Of the pair, in the cluster.
  Pipeline<Scope::kCluster> pipeline_;
  // Of this warpgroup's operands in the current stage.
  ptx::MatrixDescriptor x_descriptor_;
  ptx::MatrixDescriptor w_descriptor_;

 private:
  /// What this block loads of an operand for each k-block of a tile.
  struct Box {
    const CUtensorMap* map;
    int row;
    int bytes;  ///< With the peer's half.
    bool exists;
  };

  template <Multicast kOperand, class Scheduler>
  __device__ void load_operand(Scheduler& scheduler) {
    constexpr bool kIsW = kOperand == Multicast::kW;
    constexpr int kRows = kIsW ? kN : kM;
    const bool multicast = p_.multicast == kOperand;
    const int box_rows = multicast ? kRows / 2 : kRows;
    const int skipped = multicast ? pair().side() * (kRows / 2) : 0;
    const std::uint32_t first_target = stage(0) + ((kIsW ? kM : 0) + skipped) * kRowBytes;
    const auto box_of = [&](const WorkTile& tile) {
      const int first_row = kIsW ? tile.col : tile.row;
      const int rows_left = (kIsW ? p_.w_rows : p_.x_rows) - first_row;
      const OperandMaps& maps = kIsW ? maps_.w : maps_.x;
      const CUtensorMap* map = rows_left - skipped >= box_rows ? &maps.whole : &maps.last;
      return Box{map, first_row + skipped, max(0, min(kRows, rows_left)) * kRowBytes, rows_left > skipped};
    };

    // The first box is worked out while the consumers initialise the barriers: each instruction between those and the
    // first load adds to the time of the launch.
    Box box = box_of(scheduler.tile());
    ptx::compute_now(box.row);
    ptx::compute_now(box.bytes);
    synchronize();
    if (!ptx::elect_one()) return;
    // Constant weights need not wait: they fill the pipeline while the preceding kernel runs.
    if (p_.gemm.pdl) {
      if (!kIsW || !p_.gemm.constant_weights) ptx::griddepcontrol_wait();
      ptx::launch_dependents();
    }

    while (!scheduler.done()) {
      const auto for_each_k_block = [&, k = scheduler.tile().k](const auto& load) {
        __builtin_assume(k.count > 0);
#pragma unroll 1
        for (int i = 0; i < k.count; ++i, pipeline_.advance()) {
          pipeline_.producer_acquire();
          ptx::mbarrier_arrive_expect_tx(pipeline_.full_barrier(), box.bytes);
          load(first_target + pipeline_.stage() * kStageBytes, k[i] * int{kRowBytes / sizeof(T)});
        }
      };
      if (box.exists && !multicast) {
        for_each_k_block(
            [&](std::uint32_t to, int col) { ptx::tma_load(to, *box.map, col, box.row, pipeline_.full_barrier()); });
      } else if (box.exists) {
        for_each_k_block([&](std::uint32_t to, int col) {
          ptx::tma_load_multicast(to, *box.map, col, box.row, pipeline_.full_barrier(), first_rank_);
        });
      } else {
        for_each_k_block([](std::uint32_t, int) {});
      }
      scheduler.advance();
      box = box_of(scheduler.tile());
    }
    // A block must outlive its peer's arrivals on its barriers.
#pragma unroll 1
    for (int i = 0; pair().size() > 1 && i < p_.stages; ++i, pipeline_.advance()) pipeline_.producer_acquire();
  }
};

}  // namespace kernelmark::detail
