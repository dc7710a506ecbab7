// FP8 block scales in shared memory. They travel through the mainloop's pipeline with their k-blocks. The TMA would
// need m to be a multiple of 4, so a producer warp of their own copies them with cp.async.
#pragma once

#include <cstddef>

#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/mainloop/sm90_operand_stages.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

/// A stage has a scale of x for each row of the tile, and one of w for each group of columns.
template <int kM, int kN>
class BlockScales {
 public:
  static constexpr int kGroups = HopperTile{kM, kN}.scale_groups();
  static constexpr int kGroupCols = kN / kGroups;

  /// A lane's factors for one k-block: by group of columns, and by which of its two rows.
  using Factors = float[kGroups][2];

  /// `header` and `x_scales` are shared-memory addresses. `own_row` is a consumer's first, and a producer's lane.
  __device__ BlockScales(std::uint32_t header, std::uint32_t x_scales, int own_row)
      : w_scales_(header + offsetof(MainloopHeader, w_scales)),
        own_x_scale_(ptx::pinned(x_scales + own_row * unsigned{sizeof(float)})) {}

  /// By the producer warp, for all of the scheduler's tiles.
  template <bool kGrouped, class Scheduler>
  __device__ void produce(const MainloopParams& p, Scheduler& scheduler, Pipeline<Scope::kCluster>& pipeline) const {
    if (p.gemm.pdl) ptx::griddepcontrol_wait();
    for (; !scheduler.done(); scheduler.advance()) load<kGrouped>(p, scheduler.tile(), pipeline);
    ptx::cp_async_commit();
    ptx::cp_async_wait<0>();
  }

  /// By a consumer: starts to read a stage that is full.
  __device__ void read(int stage) {
    x_[0] = ptx::load_shared(x_scale(stage, 0));
    x_[1] = ptx::load_shared(x_scale(stage, 8));
#pragma unroll
    for (int group = 0; group < kGroups; group += 4) ptx::load_shared_x4(w_ + group, w_scale(stage, group));
  }

  /// Of the stage that was read last, for a range of columns.
  __device__ void get_factors(Factors& factors, int first_col, int end) const {
#pragma unroll
    for (int i = first_col / kGroupCols * 2; i / 2 * kGroupCols < end; ++i) {
      factors[i / 2][i % 2] = x_[i % 2] * w_[i / 2];
      ptx::compute_now(factors[i / 2][i % 2]);
    }
  }

  // Shared-memory addresses.

  [[nodiscard]] __device__ std::uint32_t x_scale(int stage, int rows_on) const {
    return own_x_scale_ + (stage * kM + rows_on) * sizeof(float);
  }

  [[nodiscard]] __device__ std::uint32_t w_scale(int stage, int group) const {
    return w_scales_ + (stage * kPitch + group) * sizeof(float);
  }

 private:
  static constexpr int kPitch = ceil_div(kGroups, 4) * 4;
  static_assert(HopperTile::kRowBytes == kScaleBlock);
  static_assert(kPitch * std::min(kMaxStages, kHopperSharedBytes / HopperTile{kM, kN}.stage_bytes()) <=
                MainloopHeader::kScales);

  /// The producer shares its issue slots with consumers, and must keep up with them, so the loop only steps
  /// two pointers. Rows past the end keep stale scales.
  template <bool kGrouped>
  __device__ void load(const MainloopParams& params, const WorkTile& tile, Pipeline<Scope::kCluster>& pipeline) const {
    static_assert(!kGrouped || kGroups <= 2, "each half of w has one scale");
    const GemmParams& p = params.gemm;
    const int lane = threadIdx.x % kWarpSize;
    const int rows_left = kM >= kWarpSize || lane < kM ? tile.row_end - tile.row - lane : 0;
    const float* x = x_scales(p, kGrouped ? 0 : tile.row + lane).at(tile.k.first);
    const int col = tile.col + (kGrouped ? min(lane, 1) * params.grouped.w_half_offset : lane * kGroupCols);
    const float* w = w_scales(p, col, tile.group).at(tile.k.first);
    std::uint32_t x_rows[ceil_div(kM, kWarpSize)];  // From `x`.
#pragma unroll
    for (int row = 0; row < kM; row += kWarpSize)
      x_rows[row / kWarpSize] =
          kGrouped ? source_row(params.grouped, min(tile.row + lane + row, tile.row_end - 1)) : row;
    const int x_step = tile.k.step * p.m;
#pragma unroll 1
    for (int i = 0; i < tile.k.count; ++i, x += x_step, w += tile.k.step, pipeline.advance()) {
      pipeline.producer_acquire();
#pragma unroll
      for (int row = 0; row < kM; row += kWarpSize)
        ptx::cp_async_word_if(row < rows_left, x_scale(pipeline.stage(), row), x + x_rows[row / kWarpSize]);
      ptx::cp_async_word_if(lane < kGroups, w_scale(pipeline.stage(), lane), w);
      ptx::cp_async_mbarrier_arrive(pipeline.full_barrier());
    }
  }

  std::uint32_t w_scales_;
  std::uint32_t own_x_scale_;  // In the first stage.
  float x_[2] = {};
  float w_[kPitch] = {};
};

}  // namespace kernelmark::detail
