// What the host and the fused GEMM's kernel agree on.
#pragma once

#include "kernelmark/fused.h"
#include "kernels/common/sizes.h"
#include "kernels/gemm/epilogue/gated_activation.cuh"

namespace kernelmark::detail {

/// A tile is 8 rows of w, and a chunk is 256 bytes of each.
struct FusedGemmTile {
  static constexpr int kRows = 8;
  static constexpr int kMaxTokens = 8;
  static constexpr int kChunkVectors = 16;
  static constexpr int kStages = 3;
  static constexpr int kRoundSums = 128;  ///< Of each warp, between two epilogues.
  static constexpr int kMinWarps = kRoundSums / kWarpSize;
  static constexpr int kMaxWarps = 16;

  /// In vectors. The padding puts neighbouring tokens into different banks.
  static constexpr int x_pitch(int chunks) { return chunks * kChunkVectors + 4; }
};

struct FusedGemmParams {
  FusedGemmArgs args;
  GatedActivation activation;
  bool gated;
  int tiles;
  int chunks;             ///< Of a tile.
  int tiles_per_round;    ///< As many as have kRoundSums sums.
  int token_lanes_log2;   ///< Of a warp, those that stage one token of x.
  int prefetched_chunks;  ///< By a block into the L2, beyond those of its stages.
  int lab;
};

}  // namespace kernelmark::detail
