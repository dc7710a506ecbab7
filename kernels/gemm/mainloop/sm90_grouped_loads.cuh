// The producers of a grouped GEMM. Each function is a whole warp's loop over the scheduler's tiles, whose K ranges run
// forwards from 0.
#pragma once

#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/common/sm90_pipeline.cuh"
#include "kernels/gemm/mainloop/sm90_params.h"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

inline constexpr int kGatherThreads = 2 * kWarpSize;

/// The row of x behind a row of the groups, which must exist.
__device__ __forceinline__ std::uint32_t source_row(const GroupedLoads& loads, int row) {
  return loads.x_rows != nullptr ? loads.x_rows[row] : row;
}

template <class T, int kM, int kN>
class GroupedProducer {
  static constexpr int kRowBytes = HopperTile::kRowBytes;
  static constexpr int kPerKBlock = kRowBytes / sizeof(T);

 public:
  /// `first_stage` is a shared-memory address.
  __device__ GroupedProducer(const MainloopParams& p, std::uint32_t first_stage, Pipeline<Scope::kCluster>& pipeline)
      : p_(p), first_stage_(first_stage), pipeline_(pipeline) {}

  /// In two halves, which may be gate and up. A burst of k-blocks waits until all its stages are free, so that DRAM is
  /// asked for neighbouring bytes of each row at one time.
  template <class Scheduler>
  __device__ void load_w(Scheduler& scheduler, const CUtensorMap& map) {
    constexpr int kHalfBytes = kN / 2 * kRowBytes;
    if (p_.gemm.pdl) {
      if (!p_.gemm.constant_weights) ptx::griddepcontrol_wait();
      ptx::launch_dependents();
    }
    const auto load = [&](std::uint32_t to, int col, int row) {
      p_.grouped.w_is_read_once ? ptx::tma_load_evict_first(to, map, col, row, pipeline_.full_barrier())
                                : ptx::tma_load(to, map, col, row, pipeline_.full_barrier());
    };
    for (; !scheduler.done(); scheduler.advance()) {
      const WorkTile tile = scheduler.tile();
      const int row = tile.group * p_.gemm.n + tile.col;
      const bool has_second = tile.col + p_.grouped.w_half_offset < p_.gemm.n;
#pragma unroll 1
      for (int block = 0; block < tile.k.count;) {
        const int end = min(block + p_.grouped.w_burst, tile.k.count);
        Pipeline<Scope::kCluster> ahead = pipeline_;
#pragma unroll 1
        for (int i = block; i < end; ++i, ahead.advance()) ahead.producer_acquire();
#pragma unroll 1
        for (; block < end; ++block, pipeline_.advance()) {
          if (!ptx::elect_one()) continue;
          const std::uint32_t target = stage() + kM * kRowBytes;
          ptx::mbarrier_arrive_expect_tx(pipeline_.full_barrier(), has_second ? 2 * kHalfBytes : kHalfBytes);
          load(target, block * kPerKBlock, row);
          if (has_second) load(target + kHalfBytes, block * kPerKBlock, row + p_.grouped.w_half_offset);
        }
      }
    }
  }

  /// Where each group's rows lie together. Those past its end come too, and spoil only outputs that do not exist.
  template <class Scheduler>
  __device__ void load_x(Scheduler& scheduler, const CUtensorMap& map) {
    if (p_.gemm.pdl) ptx::griddepcontrol_wait();
    for (; !scheduler.done(); scheduler.advance()) {
      const WorkTile tile = scheduler.tile();
#pragma unroll 1
      for (int block = 0; block < tile.k.count; ++block, pipeline_.advance()) {
        pipeline_.producer_acquire();
        if (!ptx::elect_one()) continue;
        ptx::mbarrier_arrive_expect_tx(pipeline_.full_barrier(), kM * kRowBytes);
        ptx::tma_load(stage(), map, block * kPerKBlock, tile.row, pipeline_.full_barrier());
      }
    }
  }

  /// By each of kGatherThreads. The TMA cannot follow an index, so they copy with cp.async, into the layout that its
  /// 128-byte swizzle would leave. Rows past the group's end keep stale values.
  template <class Scheduler>
  __device__ void gather_x(Scheduler& scheduler, int thread) {
    constexpr int kRowsAtOnce = kGatherThreads / 8;
    static_assert(kRowsAtOnce == 8, "a thread's rows all have the same swizzle");
    constexpr int kCopies = kM / kRowsAtOnce;
    // Each copy gets an address register of its own, so that none waits for an earlier copy to have read it. The large
    // FP8 tile would spill.
    constexpr bool kAddressesFirst = !kIsE4m3<T> || kM < 128;
    const int own_row = thread / 8;
    const int own_k = thread % 8 * (kPerKBlock / 8);
    const int own_vector = own_row * kRowBytes + (thread % 8 ^ own_row) * kVectorBytes;
    if (p_.gemm.pdl) ptx::griddepcontrol_wait();
    for (; !scheduler.done(); scheduler.advance()) {
      const WorkTile tile = scheduler.tile();
      const int rows_left = tile.row_end - tile.row - own_row;
      std::uint32_t rows[kCopies];
#pragma unroll
      for (int i = 0; i < kCopies; ++i)
        rows[i] = p_.grouped.x_rows[min(tile.row + own_row + i * kRowsAtOnce, tile.row_end - 1)];
#pragma unroll 1
      for (int k = own_k; k - own_k < p_.gemm.k; k += kPerKBlock, pipeline_.advance()) {
        const char* x = static_cast<const char*>(p_.gemm.x) + (k < p_.gemm.k ? k : 0) * sizeof(T);
        const auto source = [&](int i) { return row_of(x, rows[i], p_.gemm.x_stride * std::uint32_t{sizeof(T)}); };
        const char* sources[kCopies];
#pragma unroll
        for (int i = 0; kAddressesFirst && i < kCopies; ++i) {
          sources[i] = source(i);
          ptx::compute_now(sources[i]);
        }
        pipeline_.producer_acquire();
#pragma unroll
        for (int i = 0; i < kCopies; ++i) {
          ptx::cp_async_if(i * kRowsAtOnce < rows_left, stage() + own_vector + i * kRowsAtOnce * kRowBytes,
                           kAddressesFirst ? sources[i] : source(i), k < p_.gemm.k);
        }
        ptx::cp_async_mbarrier_arrive(pipeline_.full_barrier());
      }
    }
    ptx::cp_async_commit();
    ptx::cp_async_wait<0>();
  }

 private:
  [[nodiscard]] __device__ std::uint32_t stage() const {
    return first_stage_ + pipeline_.stage() * HopperTile{kM, kN}.stage_bytes();
  }

  const MainloopParams& p_;
  std::uint32_t first_stage_;
  Pipeline<Scope::kCluster>& pipeline_;
};

}  // namespace kernelmark::detail
