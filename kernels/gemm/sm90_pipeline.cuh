// The main loop of Hopper's products. The TMA fills a ring of stages in shared memory, and each warpgroup of consumers
// multiplies 64 rows of them. A stage has two barriers: `full` counts its bytes, `empty` the warps that are done with
// it. Where a pair of blocks shares an operand, each loads half for both, and both must be done.
//
// x and w each have a producer warp of their own: one thread cannot issue both loads as fast as a small tile uses them.
#pragma once

#include <initializer_list>

#include "kernels/common/divisor.h"
#include "kernels/common/ptx.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/ptx_wgmma.cuh"
#include "kernels/gemm/config.h"
#include "kernels/gemm/params.h"

namespace kernelmark::detail {

/// x or w for the TMA. A box is a tile's rows, or half of them where the operand is multicast. Rows past the end would
/// arrive as zeros, but far more slowly than real ones, so the last box has a map of its own that stops short. The rest
/// of its stage is then stale, and spoils only outputs that do not exist.
struct OperandMaps {
  CUtensorMap whole;
  CUtensorMap last;
};

/// The numbers lie together: each further line of the constant cache that a block needs first delays its start.
struct PipelineParams {
  int stages;
  int ring_bytes;
  Multicast multicast;
  // A unit is one tile, or the two that share an operand. Units are walked in bands of a few rows, column by column, so
  // that those in work at one time share much of x and w.
  unsigned units;
  unsigned col_units;
  unsigned whole_bands;
  Divisor band_units;
  Divisor band_rows;
  Divisor last_band_rows;
  int slices;  ///< Of K, for each block. Under split-K, the first `longer_parts` blocks have one more.
  int longer_parts;
  int groups_per_block;
  GemmParams gemm;
  OperandMaps x;
  OperandMaps w;
};

/// Shared memory holds the ring: these, the stages, and any scales of x. Then comes what the kernel needs for its
/// outputs.
struct alignas(1024) PipelineBarriers {
  static constexpr int kMaxStages = 12;
  static constexpr int kMaxScaleGroups = 16;

  std::uint64_t full[kMaxStages];
  std::uint64_t empty[kMaxStages];
  std::uint64_t spare;
  float w_scales[kMaxStages][kMaxScaleGroups];
};
static_assert(sizeof(PipelineBarriers) == alignof(PipelineBarriers));

struct Corner {
  int row;
  int col;
};

/// What a block sums of a tile: `slices` of K, from `first_slice` on in steps of `direction`, 1 or -1.
struct Stretch {
  Corner tile;
  int first_slice;
  int slices;
  int direction = 1;
};

/// Each thread has its own, and with it its own place in the ring. The consumers' warps come first in a block.
template <class T, int kM, int kN>
class Pipeline {
 public:
  static constexpr int kConsumerWarps = HopperTile{kM, kN}.consumer_warps();
  static constexpr int kTmaWarps = 2;
  static constexpr int kScaleWarps = kIsE4m3<T> ? 1 : 0;
  static constexpr int kWarps = kConsumerWarps + kTmaWarps + kScaleWarps;
  /// Each lane reads scales from a stage, and an arrival vouches only for its own thread's reads.
  static constexpr int kReleasingLanes = kIsE4m3<T> ? kWarpSize : 1;
  static constexpr int kRowBytes = HopperTile::kRowBytes;
  static constexpr int kStageBytes = HopperTile{kM, kN}.stage_bytes();
  static_assert(kM % 64 == 0 && kN % 16 == 0, "a wgmma has 64 rows, and half of w's tile is whole swizzle patterns");

  /// By all threads. The block, or with multicast the cluster, then synchronises.
  __device__ Pipeline(const PipelineParams& p, PipelineBarriers& barriers)
      : p_(p),
        base_(uniform(ptx::shared_address(&barriers))),
        warp_(uniform(threadIdx.x / kWarpSize)),
        first_rank_(ptx::cluster_rank() - side()) {
    if (threadIdx.x == 0) {
      for (const CUtensorMap* map : {&p.w.whole, &p.x.whole, &p.w.last, &p.x.last}) ptx::prefetch_tensor_map(*map);
    }
    // A warp makes one barrier at a time, whichever lanes ask, so four warps share them out.
    if (warp_ < 4 && ptx::elect_one()) {
#pragma unroll
      for (int i = 0; i < PipelineBarriers::kMaxStages / 4; ++i) {
        ptx::mbarrier_init(full(4 * i + warp_), kTmaWarps + kScaleWarps * kWarpSize);
        ptx::mbarrier_init(empty(4 * i + warp_), kConsumerWarps * (kReleasingLanes + blocks() - 1));
      }
      ptx::fence_mbarrier_init();
    }
    __syncwarp();
  }

  [[nodiscard]] __device__ int warp() const { return warp_; }
  [[nodiscard]] __device__ int blocks() const { return p_.multicast == Multicast::kNone ? 1 : 2; }
  [[nodiscard]] __device__ int side() const { return blockIdx.x & (blocks() - 1); }

  /// A stage holds the rows of x, then those of w.
  [[nodiscard]] __device__ std::uint32_t stage(int index) const {
    return base_ + sizeof(PipelineBarriers) + index * kStageBytes;
  }

  /// This block's tile of a unit. Odd bands run backwards, and so start on the weights that the L2 still holds.
  [[nodiscard]] __device__ Corner tile_of(unsigned unit) const {
    const unsigned band = p_.band_units.quotient(unit);
    const unsigned in_band = unit - band * p_.band_units.value();
    const Divisor rows = band < p_.whole_bands ? p_.band_rows : p_.last_band_rows;
    const unsigned step = rows.quotient(in_band);
    const int row = band * p_.band_rows.value() + in_band - step * rows.value();
    const int col = band % 2 == 0 ? step : p_.col_units - 1 - step;
    return {(p_.multicast == Multicast::kW ? 2 * row + side() : row) * kM,
            (p_.multicast == Multicast::kX ? 2 * col + side() : col) * kN};
  }

  /// For all warps but the consumers'. `walk(load)` calls `load(stretch)` for each of this block's tiles.
  template <class Walk>
  __device__ void produce(const Walk& walk) {
    if (warp_ >= kConsumerWarps + kTmaWarps || !ptx::elect_one()) return;
    // Constant weights need not wait: they fill the ring while the preceding kernel runs.
    if (p_.gemm.pdl) {
      if (!loads_w() || !p_.gemm.constant_weights) ptx::griddepcontrol_wait();
      ptx::launch_dependents();
    }
    walk([&](Stretch stretch) { load_factor(stretch); });
    // A block must outlive its peer's arrivals on its barriers.
    for (int i = 0; blocks() > 1 && i < p_.stages; ++i, advance()) await_room();
  }

  // For the consumers.

  /// Starts on the next slice, and gives back the stage of the one before once that is through.
  __device__ void consume(float (&d)[kN / 2], bool first) {
    await_stage();
    multiply<kN>(d, 0, !first);
    if (!first) {
      ptx::wgmma_wait<1>();
      release_previous();
    }
    advance();
  }

  /// After a tile's last slice. Only now may `d` be read.
  __device__ void finish(float (&d)[kN / 2], Corner /*tile*/) {
    ptx::wgmma_wait_for<0>(d);
    release_previous();
  }

 protected:
  /// The assembler then knows that all lanes agree, and cannot choose to compute the value anew inside a loop.
  static __device__ unsigned uniform(unsigned value) { return __shfl_sync(0xffffffffU, value, 0); }

  [[nodiscard]] __device__ bool loads_w() const { return warp_ == kConsumerWarps; }
  [[nodiscard]] __device__ std::uint32_t full(int index) const { return base_ + index * sizeof(std::uint64_t); }
  [[nodiscard]] __device__ std::uint32_t empty(int index) const { return full(PipelineBarriers::kMaxStages + index); }

  __device__ void await_room() const { ptx::mbarrier_wait(empty(stage_), lap_ ^ 1); }
  __device__ void await_stage() const { ptx::mbarrier_wait(full(stage_), lap_); }

  __device__ void load_factor(Stretch s) {
    const int rows = loads_w() ? kN : kM;
    const int first_row = loads_w() ? s.tile.col : s.tile.row;
    const int rows_left = (loads_w() ? p_.gemm.n : p_.gemm.m) - first_row;
    const int bytes = max(0, min(rows, rows_left)) * kRowBytes;

    const bool for_both = p_.multicast == (loads_w() ? Multicast::kW : Multicast::kX);
    const int box = for_both ? rows / 2 : rows;
    const int skipped = for_both ? side() * box : 0;
    const int row = first_row + skipped;
    const int offset = ((loads_w() ? kM : 0) + skipped) * kRowBytes;
    const OperandMaps& maps = loads_w() ? p_.w : p_.x;
    const CUtensorMap& map = rows_left - skipped >= box ? maps.whole : maps.last;

    const auto for_each_slice = [&](const auto& load) {
#pragma unroll 2
      for (int i = 0; i < s.slices; ++i, advance()) {
        await_room();
        ptx::mbarrier_arrive_expect_tx(full(stage_), bytes);
        load(stage(stage_) + offset, (s.first_slice + i * s.direction) * int{kRowBytes / sizeof(T)});
      }
    };
    if (rows_left <= skipped) {
      for_each_slice([](std::uint32_t, int) {});
    } else if (for_both) {
      for_each_slice(
          [&](std::uint32_t to, int k) { ptx::tma_load_multicast(to, map, k, row, full(stage_), first_rank_); });
    } else {
      for_each_slice([&](std::uint32_t to, int k) { ptx::tma_load(to, map, k, row, full(stage_)); });
    }
  }

  /// Starts the product of this stage, for `kCols` of the tile's columns.
  template <int kCols>
  __device__ void multiply(float (&d)[kCols / 2], int first_col, bool accumulate) const {
    constexpr int kStepBytes = 32;
    const std::uint64_t a = ptx::k_major_descriptor(stage(stage_) + warp_ / 4 * 64 * kRowBytes);
    const std::uint64_t b = ptx::k_major_descriptor(stage(stage_) + kM * kRowBytes) + (first_col * kRowBytes >> 4);
    ptx::wgmma_fence();
#pragma unroll
    for (int bytes = 0; bytes < kRowBytes; bytes += kStepBytes) {
      ptx::wgmma<T, kCols>(d, a + (bytes >> 4), b + (bytes >> 4), bytes > 0 || accumulate);
    }
    ptx::wgmma_commit();
  }

  __device__ void advance() {
    previous_ = stage_;
    if (++stage_ == p_.stages) {
      stage_ = 0;
      lap_ ^= 1;
    }
  }

  __device__ void release_previous() const {
    const int lane = threadIdx.x % kWarpSize;
    if constexpr (kReleasingLanes == 1) {
      ptx::mbarrier_arrive_at_peer_if(lane < blocks(), empty(previous_), first_rank_ + lane);
    } else {
      ptx::mbarrier_arrive_at_peer_if(lane + 1 < blocks(), empty(previous_), first_rank_ + 1 - side());
      ptx::mbarrier_arrive(empty(previous_));
    }
  }

  const PipelineParams& p_;
  std::uint32_t base_;
  int warp_;
  int first_rank_;  // Of this block and the one that it shares an operand with.
  int stage_ = 0;
  int previous_ = 0;
  std::uint32_t lap_ = 0;
};

}  // namespace kernelmark::detail
