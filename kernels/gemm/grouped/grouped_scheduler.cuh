// The tile scheduler of a grouped GEMM, whose row counts are known only on the device.
//
// Tiles are numbered group by group, and within a group down each column of tiles first, so that the blocks which share
// weights run side by side. A group's tiles share its rows evenly. They are dealt round-robin to the fewest blocks that
// need no more waves: a last wave of a few blocks could not keep DRAM busy. The idle blocks are spread over the grid;
// with all of them at its end, a layer of 16 tokens takes up to 4% longer on an H200.
//
// Shared memory: two prefix sums over the groups, of their rows and of their row tiles.
#pragma once

#include <algorithm>

#include "kernels/common/ptx.cuh"
#include "kernels/gemm/grouped/problem.h"
#include "kernels/gemm/tile_scheduler.cuh"

namespace kernelmark::detail {

struct GroupedSchedulerParams {
  Groups groups;
  int col_tiles;
  int tile_cols;  ///< Of y.
  int k_blocks;
  int table_offset;  ///< In the block's dynamic shared memory.
  bool waits;        ///< For the preceding kernel, before it reads the counts.
  /// For kernels that the SMs limit as much as DRAM does, and that have several blocks on each: a thin last wave is
  /// quick.
  bool uses_every_block = false;

  /// For tiles of `tile_n` rows of w.
  GroupedSchedulerParams(const GroupedProblem& p, int tile_n, int table_offset)
      : groups(p.groups),
        col_tiles(static_cast<int>(ceil_div(p.gemm.n, tile_n))),
        tile_cols(p.gating ? tile_n / 2 : tile_n),
        k_blocks(static_cast<int>(HopperTile::k_blocks(p.gemm))),
        table_offset(table_offset),
        waits(p.gemm.options.pdl && !p.counts_are_settled) {}

  GroupedSchedulerParams() = default;

  /// Whatever the counts are.
  [[nodiscard]] std::int64_t most_tiles(int tile_m) const {
    return std::min<std::int64_t>(groups.rows, groups.rows / tile_m + groups.size) * col_tiles;
  }
};

/// The lanes of a warp make and advance theirs together.
template <int kM>
class GroupedScheduler {
 public:
  using Params = GroupedSchedulerParams;

  /// By all threads of a block, before any makes its scheduler.
  static __device__ void prepare(const Params& p) {
    const Groups& groups = p.groups;
    int* const rows = first_rows(p);
    int* const tiles = first_tiles(p);
    if (p.waits) ptx::griddepcontrol_wait();
    const int room = groups.capacity > 0 ? groups.capacity : groups.rows;
    const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (int g = thread; g < groups.size; g += blockDim.x * blockDim.y * blockDim.z)
      rows[g + 1] = max(0, min(groups.counts[g], room));
    __syncthreads();
    if (thread < kWarpSize) {
      prefix_sum(rows, groups.size, groups.rows, [&](int g) { return rows[g + 1]; });
      prefix_sum(tiles, groups.size, groups.rows, [&](int g) { return (rows[g + 1] - rows[g] + kM - 1U) / kM; });
    }
    __syncthreads();
  }

  __device__ GroupedScheduler(const Params& p, const GemmParams& /*gemm*/, MulticastPair /*pair*/)
      : p_(p), tiles_(first_tiles(p)[p.groups.size] * p.col_tiles) {
    const unsigned waves = max(1U, (tiles_ + gridDim.x - 1) / gridDim.x);
    blocks_ = p.uses_every_block && waves > 1 ? gridDim.x : (tiles_ + waves - 1) / waves;
    index_ = blockIdx.x * blocks_ / gridDim.x;
    if (index_ == (blockIdx.x + 1) * blocks_ / gridDim.x) index_ = tiles_;
    find_tile();
  }

  [[nodiscard]] __device__ bool done() const { return index_ >= tiles_; }
  [[nodiscard]] __device__ WorkTile tile() const { return {group_, row_, row_end_, col_, {0, p_.k_blocks}}; }

  __device__ void advance() {
    index_ += blocks_;
    find_tile();
  }

 private:
  static constexpr unsigned kRowStep = std::min(kM, 16);

  static __device__ int* first_rows(const Params& p) {
    extern __shared__ int scheduler_table[];
    return scheduler_table + p.table_offset / sizeof(int);
  }

  static __device__ int* first_tiles(const Params& p) { return first_rows(p) + p.groups.size + 1; }

  /// By one warp: sums[i] = term(0) + ... + term(i - 1) for i up to `count`, but never more than `limit`.
  template <class Term>
  static __device__ void prefix_sum(int* sums, int count, unsigned limit, const Term& term) {
    const int lane = threadIdx.x;
    const int each = (count + kWarpSize - 1) / kWarpSize;
    const int first = lane * each;
    const int end = min(first + each, count);
    unsigned own = 0;
    for (int i = first; i < end; ++i) own = min(own + term(i), limit);
#pragma unroll
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      const unsigned lower = __shfl_up_sync(kWholeWarp, own, distance);
      if (lane >= distance) own = min(own + lower, limit);
    }
    unsigned sum = __shfl_up_sync(kWholeWarp, own, 1);
    if (lane == 0) sums[0] = sum = 0;
    for (int i = first; i < end; ++i) sums[i + 1] = sum = min(sum + term(i), limit);
    __syncwarp();
  }

  __device__ void find_tile() {
    if (done()) return;
    // The last group that starts at or before the index is the one that is not empty. A lane tries each of the next 32.
    const int* starts = first_tiles(p_);
    for (int passed = kWarpSize; passed == kWarpSize; group_ += passed) {
      const int further = min(group_ + 1 + static_cast<int>(threadIdx.x % kWarpSize), p_.groups.size);
      passed = __popc(__ballot_sync(kWholeWarp, starts[further] * p_.col_tiles <= index_));
    }
    const unsigned within = index_ - starts[group_] * p_.col_tiles;
    const unsigned row_tiles = starts[group_ + 1] - starts[group_];
    const int* rows = first_rows(p_) + group_;
    const int first_row = p_.groups.capacity > 0 ? group_ * p_.groups.capacity : rows[0];
    const unsigned count = rows[1] - rows[0];
    const unsigned each = row_tiles == 1 ? kM : (count + kRowStep * row_tiles - 1) / (kRowStep * row_tiles) * kRowStep;
    row_ = first_row + within % row_tiles * each;
    row_end_ = min(row_ + each, first_row + count);
    col_ = within / row_tiles * p_.tile_cols;
  }

  const Params& p_;
  unsigned tiles_;
  unsigned blocks_;
  unsigned index_;
  int group_ = 0;
  int row_ = 0;
  int row_end_ = 0;
  int col_ = 0;
};

}  // namespace kernelmark::detail
