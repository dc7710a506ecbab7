// The mainloop of a grouped GEMM with few rows a group, in 16 bits or in FP8 with block scales. The operands are
// swapped: w fills the 64 rows of each wgmma, and the tile's rows of x are its columns. Accumulators, FP8's promotion
// and the epilogue shrink with them, so that even a tile of two k-blocks takes less time than its weights do to arrive.
// In 16 bits each tile takes the narrowest wgmma that holds its rows, so little work goes to padding.
//
// Warps: a consumer warp has two sets of 16 rows of w. For gate_up, warp i has rows 16 i to 16 i + 15 of gate and of
// up. Otherwise it has rows 32 i to 32 i + 31, which go to the two sets by eights in turn.
#pragma once

#include "kernels/gemm/mainloop/sm90_block_scales.cuh"

namespace kernelmark::detail {

/// Has the interface of Mainloop16Bit, which documents it.
template <class T, int kM, int kN, RowSource kSource>
class MainloopSwapped : public OperandStages<T, kM, kN, kSource, /*kSwapped=*/true> {
  using Stages = OperandStages<T, kM, kN, kSource, /*kSwapped=*/true>;
  using Stages::pipeline_;
  using Scales = BlockScales<kM, kN>;
  static constexpr bool kFp8 = kIsE4m3<T>;
  static constexpr bool kGated = Stages::kGathers;
  static constexpr int kRowStep = kFp8 ? kM : 16;

 public:
  /// By set of rows of w. With g = lane / 4 and t = lane % 4, element 4 j + i is of the set's row g + 8 (i / 2) of w,
  /// and of row 8 j + 2 t + i % 2 of x.
  using Sums = float[2][kM / 2];
  static constexpr int kWarps = Stages::kConsumerWarps + Stages::kLoadWarps + (kFp8 ? 1 : 0);

  __device__ MainloopSwapped(const MainloopParams& p, const MainloopMaps& maps, MainloopHeader& header)
      : Stages(p, maps, header, /*more_producers=*/kFp8 ? kWarpSize : 0, /*every_lane_releases=*/kFp8),
        scales_(this->header_, this->stage(p.stages),
                this->warp_ < Stages::kConsumerWarps ? threadIdx.x % 4 * 2 : threadIdx.x % kWarpSize) {}

  template <class Scheduler>
  __device__ void produce(Scheduler& scheduler) {
    if (!kFp8 || this->warp_ != kWarps - 1) return this->load_operands(scheduler);
    this->synchronize();
    scales_.template produce</*kGrouped=*/true>(this->p_, scheduler, pipeline_);
  }

  __device__ void begin(const WorkTile& tile) { rows_ = tile.row_end - tile.row; }

  template <class Overlap>
  __device__ void start(Sums& d, int /*k_blocks*/, const Overlap& /*overlap*/) const {
#pragma unroll
    for (int i = 0; i < kM; ++i) d[i % 2][i / 2] = 0;
  }

  /// No wgmma stays in flight, so that each stage is released as early as it can be.
  template <int kRows = kRowStep>
  __device__ void multiply(Sums& d, int k_blocks, bool last) {
    if constexpr (kRows < kM) {
      if (rows_ > kRows) return multiply<kRows + kRowStep>(d, k_blocks, last);
    }
#pragma unroll 1
    for (int i = 0; i < k_blocks; ++i) {
      this->wait_for_stage();
      if constexpr (kFp8) {
        multiply_and_promote(d);
      } else {
        issue<kRows>(d, /*accumulate=*/true);
        wait_for<kRows>(d);
        pipeline_.consumer_release_remote(this->leave_stage());
      }
    }
  }

  __device__ void finish(Sums& /*d*/) const {}

 private:
  /// A set's sums for the first kRows of x.
  template <int kRows>
  static __device__ auto& first(float (&sums)[kM / 2]) {
    return reinterpret_cast<float(&)[kRows / 2]>(sums);
  }

  template <int kRows>
  __device__ void issue(Sums& d, bool accumulate) const {
    constexpr int kSetBytes = (kGated ? kN / 2 : 8) * Stages::kRowBytes;
    const ptx::MatrixDescriptor w = kGated ? this->w_descriptor_ : this->w_descriptor_.every_other_eight();
    ptx::wgmma_fence();
#pragma unroll
    for (int bytes = 0; bytes < Stages::kRowBytes; bytes += Stages::kWgmmaBytes) {
#pragma unroll
      for (int set = 0; set < 2; ++set) {
        ptx::wgmma<T, kRows>(first<kRows>(d[set]), w + (set * kSetBytes + bytes), this->x_descriptor_ + bytes,
                             bytes > 0 || accumulate);
      }
    }
    ptx::wgmma_commit();
  }

  template <int kRows>
  static __device__ void wait_for(Sums& d) {
    ptx::wgmma_wait_for<0>(first<kRows>(d[0]));
    ptx::wgmma_wait_for<0>(first<kRows>(d[1]));
  }

  __device__ void multiply_and_promote(Sums& d) {
    Sums sums;
    issue<kM>(sums, /*accumulate=*/false);
    const int stage = this->leave_stage();
    float of_w[2];
    float of_x[kM / 8][2];
#pragma unroll
    for (int set = 0; set < 2; ++set)
      of_w[set] = ptx::load_shared(scales_.w_scale(stage, kGated ? set : this->warp_ / 4));
#pragma unroll
    for (int j = 0; j < kM / 8; ++j) ptx::load_shared_x2(of_x[j], scales_.x_scale(stage, 8 * j));
    wait_for<kM>(sums);
    pipeline_.consumer_release(stage);
#pragma unroll
    for (int set = 0; set < 2; ++set) {
#pragma unroll
      for (int i = 0; i < kM / 2; ++i) d[set][i] = fmaf(sums[set][i], of_x[i / 4][i % 2] * of_w[set], d[set][i]);
    }
  }

  Scales scales_;
  int rows_ = 0;  // Of the current tile.
};

}  // namespace kernelmark::detail
