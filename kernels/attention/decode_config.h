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

struct SplitDecode {
  static constexpr int kMaxWarps = 8;
  static constexpr int kStages = 2;
  // In the kernel that merges, for each four columns of the output.
  static constexpr int kMergesPerThread = 8;
  static constexpr int kMaxMergeThreads = 16;

  int warps;
  int splits = 1;           ///< Blocks that share the keys of one KV head of one sequence.
  bool in_cluster = false;  ///< Else they merge through the workspace.
  bool by_length = false;   ///< The last sequences start in the order of their lengths, so that the shortest ends.
};

inline std::int64_t heads_per_block(const AttentionArgs& a) {
  return std::min<std::int64_t>(a.q_heads / a.kv_heads, kWarpQueries);
}

inline std::int64_t blocks_per_group(const AttentionArgs& a) { return ceil_div(a.q_heads / a.kv_heads, kWarpQueries); }

inline std::int64_t blocks_per_split(const AttentionArgs& a) { return a.batch * a.kv_heads * blocks_per_group(a); }

/// On any card. The workspace has room for this many.
int most_decode_splits(const AttentionArgs& args);

SplitDecode choose_split_decode(const AttentionArgs& args, const DeviceTraits& device);

}  // namespace kernelmark::detail
