// The main loop for e4m3 factors. Its tensor cores keep only about 14 bits of a running sum, so each slice of 128 is
// summed from zero, and then scaled and added in fp32. A warpgroup must wait for its product to do that, and the other
// one has the tensor cores meanwhile.
//
// The scales travel through the ring with their slices. The TMA would need m to be a multiple of 4, so a third producer
// warp copies them one by one.
#pragma once

#include <cstddef>
#include <type_traits>

#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/scales.cuh"
#include "kernels/gemm/sm90_pipeline.cuh"

namespace kernelmark::detail {

template <int kM, int kN>
class ScaledPipeline : public Pipeline<E4m3, kM, kN> {
  using Ring = Pipeline<E4m3, kM, kN>;
  using Ring::p_;
  using Ring::stage_;

  static constexpr int kGroups = HopperTile{kM, kN}.scale_groups();
  static constexpr int kGroupCols = kN / kGroups;
  /// Past 192 columns, the registers hold a slice's sums only part by part.
  static constexpr int kFirstPart = kN > 192 ? ceil_div(kN, 32) * 16 : kN;
  static_assert(HopperTile::kRowBytes == kScaleBlock && kGroups <= PipelineBarriers::kMaxScaleGroups);

 public:
  __device__ ScaledPipeline(const PipelineParams& p, PipelineBarriers& barriers) : Ring(p, barriers) {
    const int lane = threadIdx.x % kWarpSize;
    const int row = this->warp() < Ring::kConsumerWarps ? 16 * this->warp() + lane / 4 : lane;
    own_x_scale_ = ptx::pinned(this->stage(p.stages) + row * unsigned{sizeof(float)});
  }

  template <class Walk>
  __device__ void produce(const Walk& walk) {
    if (this->warp() != Ring::kConsumerWarps + Ring::kTmaWarps) return Ring::produce(walk);
    if (p_.gemm.pdl) ptx::griddepcontrol_wait();
    walk([&](Stretch stretch) { load_scales(stretch); });
    ptx::cp_async_commit();
    ptx::cp_async_wait<0>();
  }

  /// While the product for some columns runs, it calls `meanwhile(first column, end)`. On a tile's first slice, their
  /// sums in `d` are not yet in use then.
  template <class Meanwhile>
  __device__ void consume(float (&d)[kN / 2], bool first, const Meanwhile& meanwhile) {
    this->await_stage();
    const float x[] = {ptx::load_shared(x_scale(0)), ptx::load_shared(x_scale(8))};
    consume_part<0, kFirstPart>(d, x, first, meanwhile);
    if constexpr (kFirstPart < kN) consume_part<kFirstPart, kN>(d, x, first, meanwhile);
  }

  __device__ void consume(float (&d)[kN / 2], bool first) {
    consume(d, first, [](int, int) {});
  }

  __device__ void finish(float (&d)[kN / 2], Corner tile) const {
    if (!p_.gemm.scales.by_column) return;
    const int lane = threadIdx.x % kWarpSize;
    float scales[ceil_div(kN, kWarpSize)];
#pragma unroll
    for (int col = 0; col < kN; col += kWarpSize)
      scales[col / kWarpSize] = *column_scale(p_.gemm, tile.col + col + lane);
#pragma unroll
    for (int i = 0; i < kN / 4; ++i) {
      const int col = i / 2 * 8 + i % 2;
      const float scale = __shfl_sync(0xffffffffU, scales[col / kWarpSize], col % kWarpSize + lane % 4 * 2);
      d[i / 2 * 4 + i % 2] *= scale;
      d[i / 2 * 4 + i % 2 + 2] *= scale;
    }
  }

 private:
  [[nodiscard]] __device__ std::uint32_t x_scale(int rows_on) const {
    return own_x_scale_ + (stage_ * kM + rows_on) * sizeof(float);
  }

  [[nodiscard]] __device__ std::uint32_t w_scale(int group) const {
    return this->base_ + offsetof(PipelineBarriers, w_scales) +
           (stage_ * PipelineBarriers::kMaxScaleGroups + group) * sizeof(float);
  }

  __device__ void load_scales(Stretch s) {
    const int lane = threadIdx.x % kWarpSize;
    if (p_.gemm.scales.by_column && lane * 8 < kN) ptx::prefetch_to_l2(column_scale(p_.gemm, s.tile.col + lane * 8));
    const SliceScales w = w_scales(p_.gemm, s.tile.col + lane * kGroupCols);
#pragma unroll 1
    for (int i = 0; i < s.slices; ++i, this->advance()) {
      const int slice = s.first_slice + i * s.direction;
      this->await_room();
#pragma unroll
      for (int row = 0; row < kM; row += kWarpSize)
        ptx::cp_async_word(x_scale(row), x_scales(p_.gemm, s.tile.row + row + lane).at(slice));
      if (lane < kGroups) ptx::cp_async_word(w_scale(lane), w.at(slice));
      ptx::cp_async_mbarrier_arrive(this->full(stage_));
    }
  }

  template <int kFirst, int kEnd, class Meanwhile>
  __device__ void consume_part(float (&d)[kN / 2], const float (&x)[2], bool first, const Meanwhile& meanwhile) {
    float w[kGroups];
#pragma unroll
    for (int group = kFirst / kGroupCols; group * kGroupCols < kEnd; ++group)
      w[group] = ptx::load_shared(w_scale(group));
    float sums[(kEnd - kFirst) / 2];
    this->template multiply<kEnd - kFirst>(sums, kFirst, false);
    meanwhile(kFirst, kEnd);
    ptx::wgmma_wait_for<0>(sums);
    if constexpr (kEnd == kN) {
      this->advance();
      this->release_previous();
    }

#pragma unroll
    for (int i = kFirst / 2; i < kEnd / 2; ++i) {
      const float scale = x[i % 4 / 2] * w[2 * i / kGroupCols];
      d[i] = first ? sums[i - kFirst / 2] * scale : fmaf(sums[i - kFirst / 2], scale, d[i]);
      ptx::compute_now(d[i]);
    }
  }

  std::uint32_t own_x_scale_;  // In the first stage: of a consumer's upper row, or the first that a producer copies.
};

template <class T, int kM, int kN>
using PipelineFor = std::conditional_t<kIsE4m3<T>, ScaledPipeline<kM, kN>, Pipeline<T, kM, kN>>;

}  // namespace kernelmark::detail
