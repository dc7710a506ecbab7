// MoE as a framework runs it without a grouped kernel: gather, a GEMM for each expert in use, scatter.
#pragma once

#include <cstdint>
#include <vector>

#include "baselines/common/executor.h"
#include "baselines/matmul/first_offers.h"
#include "kernelmark/moe.h"

namespace kernelmark::baselines {

/// The GEMMs are cuBLASLt's first offers, or on the host plain loops. Each call reads the routing on the host, so a
/// graph of it serves only the routing that it was captured with, which must be in place by then.
class PerExpertGemms {
 public:
  static std::int64_t workspace_bytes(const MoeArgs& args);
  static std::int64_t workspace_bytes(const GroupedGemmArgs& args);

  cudaError_t operator()(const MoeArgs& args, Executor executor);
  cudaError_t operator()(const GroupedGemmArgs& args, Executor executor);

 private:
  /// One expert's rows. With FP8 they start on, and are padded to, a multiple of 4, which cuBLASLt needs.
  struct Run {
    std::int64_t expert;
    std::int64_t first;
    std::int64_t rows;
  };

  static std::vector<Run> runs_of(const std::vector<std::int32_t>& counts, WeightFormat format, std::int64_t capacity);

  /// With FP8, `x_scale` has each run's [blocks, rows] scales in turn, and `padded_scales` is room for those of w.
  cudaError_t multiply(const GroupedGemmArgs& args, const std::vector<Run>& runs, float* padded_scales,
                       Executor executor);

  FirstOffers gemms_;
};

}  // namespace kernelmark::baselines
