// The mainloop for e4m3. The FP8 tensor cores keep only about 14 bits of a running sum, so each k-block of 128 is
// summed from zero and then promoted: added in fp32, times its block scales if there are any. Tensor and row scales are
// the epilogue's.
//
// A warpgroup must wait for its wgmmas before it promotes, and the other one has the tensor cores meanwhile. That keeps
// them busy only if promotion is all that lies between one group of wgmmas and the next. So the next stage is waited
// for, and its scales are read, while the wgmmas run.
#pragma once

#include "kernels/gemm/mainloop/sm90_block_scales.cuh"

namespace kernelmark::detail {

/// Has the interface of Mainloop16Bit, which documents it.
template <int kM, int kN, bool kBlockScales, RowSource kSource>
class MainloopFp8 : public OperandStages<E4m3, kM, kN, kSource> {
  using Stages = OperandStages<E4m3, kM, kN, kSource>;
  using Stages::pipeline_;
  using Scales = BlockScales<kM, kN>;
  using Factors = typename Scales::Factors;

 public:
  using Sums = float[kN / 2];
  static constexpr int kWarps = Stages::kConsumerWarps + Stages::kLoadWarps + (kBlockScales ? 1 : 0);
  static constexpr ScalesLeft kScalesLeft = kBlockScales ? ScalesLeft::kNone : ScalesLeft::kAll;

  __device__ MainloopFp8(const MainloopParams& p, const MainloopMaps& maps, MainloopHeader& header)
      : Stages(p, maps, header, /*more_producers=*/kBlockScales ? kWarpSize : 0, /*every_lane_releases=*/kBlockScales),
        scales_(this->header_, this->stage(p.stages), own_row()) {}

  template <class Scheduler>
  __device__ void produce(Scheduler& scheduler) {
    if (!kBlockScales || this->warp_ != kWarps - 1) return this->load_operands(scheduler);
    this->synchronize();
    scales_.template produce<Stages::kGrouped>(this->p_, scheduler, pipeline_);
  }

  /// No registers are spare for the previous tile's outputs, but `d` needs those of a range of columns only after
  /// `overlap` has had it.
  template <class Overlap>
  __device__ void start(float (&d)[kN / 2], int k_blocks, const Overlap& overlap) {
    enter_stage();
    multiply_k_block</*kFirst=*/true>(d, k_blocks > 1, overlap);
  }

  __device__ void multiply(float (&d)[kN / 2], int k_blocks, bool /*last*/) {
    int left = k_blocks - 1;
    if constexpr (kBatch > 1) {
#pragma unroll 1
      for (; left >= kBatch; left -= kBatch) multiply_batch(d, left > kBatch);
    }
#pragma unroll 1
    for (; left > 0; --left) multiply_k_block</*kFirst=*/false>(d, left > 1, [](int, int) {});
  }

  __device__ void finish(float (&/*d*/)[kN / 2]) const {}

 private:
  /// Past 192 columns, the registers hold a k-block's sums only in two parts.
  static constexpr int kFirstPart = kN <= 192 ? kN : kN % 32 == 0 ? kN / 2 : 128;
  /// A lone warpgroup has none to fill its gaps, and narrow wgmmas are too short to.
  static constexpr int kBatch = kN <= (kM == 64 ? 128 : 80) ? 4 : 1;

  [[nodiscard]] __device__ int own_row() const {
    const int lane = threadIdx.x % kWarpSize;
    return this->warp_ < Stages::kConsumerWarps ? 16 * this->warp_ + lane / 4 : lane;
  }

  __device__ void enter_stage() {
    this->wait_for_stage();
    if constexpr (kBlockScales) scales_.read(pipeline_.stage());
  }

  /// The current stage has been entered. If `more`, so has the next one on return.
  template <bool kFirst, class Overlap>
  __device__ void multiply_k_block(float (&d)[kN / 2], bool more, const Overlap& overlap) {
    multiply_columns<kFirst, 0, kFirstPart>(d, more, overlap);
    if constexpr (kFirstPart < kN) multiply_columns<kFirst, kFirstPart, kN>(d, more, overlap);
  }

  template <bool kFirst, int kBegin, int kEnd, class Overlap>
  __device__ void multiply_columns(float (&d)[kN / 2], bool more, const Overlap& overlap) {
    float sums[(kEnd - kBegin) / 2];
    this->template issue_wgmmas<kEnd - kBegin>(sums, kBegin, false);
    overlap(kBegin, kEnd);
    Factors factors;
    if constexpr (kBlockScales) scales_.get_factors(factors, kBegin, kEnd);
    if constexpr (kEnd == kN) {
      const int stage = this->leave_stage();
      if (more) enter_stage();
      ptx::wgmma_wait_for<0>(sums);
      release(stage);
    } else {
      ptx::wgmma_wait_for<0>(sums);
    }
    promote<kFirst, kBegin, kEnd>(d, sums, factors);
  }

  /// The same for kBatch k-blocks with two sets of sums, so that one is promoted while the other's wgmmas run. None is
  /// in flight between batches: ptxas serializes every wgmma of a kernel that would carry one round a loop.
  __device__ void multiply_batch(float (&d)[kN / 2], bool more) {
    float sums[2][kN / 2];
    Factors factors[2];
    int stages[2];
#pragma unroll
    for (int i = 0; i <= kBatch; ++i) {
      const int newer = i % 2;
      const int older = 1 - newer;
      if (i < kBatch) {
        this->template issue_wgmmas<kN>(sums[newer], 0, false);
        if constexpr (kBlockScales) scales_.get_factors(factors[newer], 0, kN);
        stages[newer] = this->leave_stage();
        if (i + 1 < kBatch || more) enter_stage();
      }
      if (i == 0) continue;
      i < kBatch ? ptx::wgmma_wait_for<1>(sums[older]) : ptx::wgmma_wait_for<0>(sums[older]);
      release(stages[older]);
      promote<false, 0, kN>(d, sums[older], factors[older]);
    }
  }

  template <bool kFirst, int kBegin, int kEnd>
  static __device__ void promote(float (&d)[kN / 2], const float (&sums)[(kEnd - kBegin) / 2], const Factors& factors) {
#pragma unroll
    for (int i = kBegin / 2; i < kEnd / 2; ++i) {
      const float factor = kBlockScales ? factors[2 * i / Scales::kGroupCols][i % 4 / 2] : 1.0F;
      d[i] = kFirst ? sums[i - kBegin / 2] * factor : fmaf(sums[i - kBegin / 2], factor, d[i]);
      ptx::compute_now(d[i]);
    }
  }

  __device__ void release(int stage) const {
    pipeline_.consumer_release_remote(stage);
    if constexpr (kBlockScales) pipeline_.consumer_release(stage);
  }

  Scales scales_;
};

}  // namespace kernelmark::detail
