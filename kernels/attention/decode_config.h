// How a decode step is spread over the card. Plain C++: it cannot read the lengths, which are on the device.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernelmark/attention.h"
#include "kernels/common/device_traits.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// Of one MMA: the queries that a warp has, and the keys that it takes at a time.
inline constexpr int kWarpQueries = 16;
inline constexpr int kTileKeys = 16;

/// Of Hopper's MLA kernel: the queries in a block, and the keys in a step.
inline constexpr int kLatentSide = 64;

inline constexpr int kMaxHeadDim = 256;
inline constexpr int kMaxLatentDim = 512;
inline constexpr int kMaxRopeDim = 64;

struct SplitDecode {
  static constexpr int kMaxWarps = 8;
  static constexpr int kStages = 2;       ///< Of 8 KB for each warp. Smaller stages are more.
  static constexpr int kSliceCols = 128;  ///< Of a head, that one warp takes. A team of warps shares a wider one.
  // In the kernel that merges, for each four columns of the output.
  static constexpr int kMergesPerThread = 8;
  static constexpr int kMaxMergeThreads = 16;
  static constexpr int kMaxSplits = kMergesPerThread * kMaxMergeThreads;

  int warps = 0;            ///< 0: Hopper's MLA kernel.
  int splits = 1;           ///< Blocks that share the keys of one KV head of one sequence.
  bool in_cluster = false;  ///< Else they merge through the workspace.
  bool by_length = false;   ///< The last sequences start in the order of their lengths, so that the shortest ends.
  int workers = 0;          ///< Stream-K: this many blocks share the keys of one KV head of all sequences.

  [[nodiscard]] constexpr bool uses_wgmma() const { return warps == 0; }
  [[nodiscard]] constexpr int block_rows() const { return uses_wgmma() ? kLatentSide : kWarpQueries; }

  /// Blocks along x for each tile of rows: one for each sequence, or each worker.
  [[nodiscard]] constexpr std::int64_t lanes(std::int64_t batch) const { return workers > 0 ? workers : batch; }
};

/// Only MLA has heads this wide.
inline bool is_latent(const AttentionArgs& a) { return a.dim > kMaxHeadDim; }

inline std::int64_t most_queries(const AttentionArgs& a) {
  return a.queries > 0 ? a.queries : a.prefill ? a.context : 1;
}

/// The rows that share a KV head of a sequence: each query head of its group, for each query.
inline std::int64_t rows_per_group(const AttentionArgs& a) { return a.q_heads / a.kv_heads * most_queries(a); }

/// The blocks that it takes to hold all rows of one sequence.
inline std::int64_t row_tiles(const AttentionArgs& a, int block_rows) {
  return a.kv_heads * ceil_div(rows_per_group(a), block_rows);
}

/// The warps that share a head's columns.
inline int team_warps(const AttentionArgs& a) {
  return static_cast<int>(
      ceil_div(is_latent(a) ? kMaxLatentDim : std::max(a.dim, a.value_dim()), SplitDecode::kSliceCols));
}

/// The columns that the kernel for a head is compiled for.
inline int slice_cols(const AttentionArgs& a) {
  return SplitDecode::kSliceCols / (2 * std::max(a.dim, a.value_dim()) > SplitDecode::kSliceCols ? 1 : 2);
}

/// The tiles that a warp takes at a time.
constexpr int tiles_per_step(bool is_fp8) { return is_fp8 ? 2 : 1; }

/// The keys that a block takes at a time.
inline int step_keys(const AttentionArgs& a, const SplitDecode& config) {
  return config.uses_wgmma() ? kLatentSide : config.warps / team_warps(a) * tiles_per_step(a.cache.is_fp8) * kTileKeys;
}

inline std::int64_t decode_blocks(const AttentionArgs& a, const SplitDecode& config) {
  return config.lanes(a.batch) * row_tiles(a, config.block_rows()) * config.splits;
}

// On any card, and from the sizes alone. The workspace has room for this many.
int most_decode_splits(const AttentionArgs& args);
int most_decode_workers(const AttentionArgs& args);

SplitDecode choose_split_decode(const AttentionArgs& args, const DeviceTraits& device);

}  // namespace kernelmark::detail
