// The mainloop for fp16 and bf16. wgmma accumulates over all of K, and one k-block's are always in flight.
#pragma once

#include "kernels/gemm/mainloop/sm90_operand_stages.cuh"
#include "kernels/gemm/scales.cuh"

namespace kernelmark::detail {

template <class T, int kM, int kN, RowSource kSource>
class Mainloop16Bit : public OperandStages<T, kM, kN, kSource> {
  using Stages = OperandStages<T, kM, kN, kSource>;

 public:
  using Sums = float[kN / 2];
  static constexpr int kWarps = Stages::kConsumerWarps + Stages::kLoadWarps;
  static constexpr ScalesLeft kScalesLeft = ScalesLeft::kNone;

  __device__ Mainloop16Bit(const MainloopParams& p, const MainloopMaps& maps, MainloopHeader& header)
      : Stages(p, maps, header, /*more_producers=*/0, /*every_lane_releases=*/false) {}

  /// By every warp but the consumers.
  template <class Scheduler>
  __device__ void produce(Scheduler& scheduler) {
    this->load_operands(scheduler);
  }

  /// Starts a tile of `k_blocks`. While the tensor cores work, it calls `overlap(first, end)` for consecutive ranges of
  /// columns, from 0 to kN: the time for the previous tile's stores. It returns with wgmmas in flight.
  template <class Overlap>
  __device__ void start(float (&d)[kN / 2], int k_blocks, const Overlap& overlap) {
#pragma unroll
    for (int i = 0; i < kStartBlocks; ++i) {
      if (i == 0 || i < k_blocks) multiply_k_block(d, i == 0);
      if (i * kOverlapCols < kN) overlap(i * kOverlapCols, min(kN, (i + 1) * kOverlapCols));
    }
  }

  /// The rest of its k-blocks. Near the end, the second warpgroup lets the first run ahead, so that each has its
  /// epilogue under the other's wgmmas. One k-block covers that, except on a block's `last` tile, which must also be
  /// stored.
  __device__ void multiply(float (&d)[kN / 2], int k_blocks, bool last) {
    constexpr int kLastLead = 3;
    const int stages = this->p_.stages;
    const int lead = min(last ? min(kLastLead, stages - 1) : 1, k_blocks - kStartBlocks);
    // A tile that outgrows the pipeline keeps the first warpgroup from arriving twice before the second has waited.
    const bool staggers = kM == 128 && lead > 0 && (last || k_blocks > stages);
    const int barrier = ptx::kFirstFreeBarrier + last;
    const int pause_at = staggers && this->warp_ >= 4 ? k_blocks - lead : -1;
#pragma unroll 1
    for (int i = kStartBlocks; i < k_blocks; ++i) {
      if (i == pause_at) ptx::bar_sync(barrier, 256);
      multiply_k_block(d, false);
    }
    if (staggers && this->warp_ < 4) ptx::bar_arrive(barrier, 256);
  }

  /// Only after this may `d` be read.
  __device__ void finish(float (&d)[kN / 2]) {
    ptx::wgmma_wait_for<0>(d);
    this->pipeline_.consumer_release_remote(in_flight_);
  }

 private:
  static constexpr int kOverlapCols = 64;
  static constexpr int kStartBlocks = ceil_div(kN, kOverlapCols) + 1;

  __device__ void multiply_k_block(float (&d)[kN / 2], bool first) {
    this->wait_for_stage();
    this->template issue_wgmmas<kN>(d, 0, !first);
    if (!first) {
      ptx::wgmma_wait<1>();
      this->pipeline_.consumer_release_remote(in_flight_);
    }
    in_flight_ = this->leave_stage();
  }

  int in_flight_ = 0;  // The stage that the newest wgmmas read.
};

}  // namespace kernelmark::detail
