// The launches of the 4-bit GEMM. Plain C++, so that the choice among them can be tested without a card.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <vector>

#include "kernelmark/w4a16.h"
#include "kernels/common/device_traits.h"
#include "kernels/gemm/grouped/problem.h"
#include "kernels/gemm/params.h"
#include "kernels/w4a16/packed_layout.h"

namespace kernelmark::detail {

/// What one warp multiplies.
struct W4Tile {
  bool wgmma;
  int tokens;
  int row_tiles;

  /// Short wgmmas leave the tensor cores idle between them, which a second block on the SM makes up for.
  [[nodiscard]] constexpr int wgmma_blocks_per_sm() const { return tokens <= 64 && row_tiles == 1 ? 2 : 1; }

  /// Of mma.sync, that the registers have room for.
  [[nodiscard]] constexpr int most_warps() const { return tokens > 16 ? 8 : 16; }

  /// Of mma.sync: a warp's codes, then its scales.
  [[nodiscard]] constexpr int warp_stage_bytes(int tile_scale_bytes) const {
    return static_cast<int>(ceil_div(std::int64_t{row_tiles} * (PackedLayout::kTileBytes + tile_scale_bytes), 128) *
                            128);
  }

  bool operator==(const W4Tile&) const = default;
};

inline constexpr std::array kW4MmaTiles = {W4Tile{false, 8, 1}, W4Tile{false, 8, 2}, W4Tile{false, 16, 1},
                                           W4Tile{false, 16, 2}, W4Tile{false, 32, 2}};
inline constexpr std::array kW4WgmmaTiles = {W4Tile{true, 32, 1}, W4Tile{true, 32, 2},  W4Tile{true, 64, 1},
                                             W4Tile{true, 64, 2}, W4Tile{true, 128, 1}, W4Tile{true, 128, 2},
                                             W4Tile{true, 256, 1}};

// A grouped GEMM's warps have two tiles, which may be gate and up.
inline constexpr std::array kW4GroupedMmaTiles = {W4Tile{false, 8, 2}, W4Tile{false, 16, 2}, W4Tile{false, 32, 2}};
inline constexpr std::array kW4GroupedWgmmaTiles = {W4Tile{true, 32, 2}, W4Tile{true, 64, 2}, W4Tile{true, 128, 2}};

struct W4Config {
  static constexpr int kMaxWarps = 16;
  static constexpr int kWgmmaWarps = 8;
  static constexpr int kMaxStages = 6;

  W4Tile tile;
  int warps_n;      ///< Side by side along n.
  int warps_k = 1;  ///< Along k. A power of 2.
  int split = 1;    ///< Blocks along k, which are a cluster.
  int stages = 4;
  /// Of mma.sync: the tokens x k-blocks in a chunk of x, for each warp, where the stages ask for no more.
  int warp_x_lines = 16;

  [[nodiscard]] constexpr int warps() const { return warps_n * warps_k; }
  [[nodiscard]] constexpr int row_tiles() const { return warps_n * tile.row_tiles; }

  [[nodiscard]] constexpr std::int64_t n_tiles(const GemmW4a16Args& a) const {
    return ceil_div(a.shape.n, std::int64_t{row_tiles()} * PackedLayout::kTileRows);
  }
  [[nodiscard]] constexpr std::int64_t m_tiles(const GemmW4a16Args& a) const { return ceil_div(a.m, tile.tokens); }

  /// Of the longest K range.
  [[nodiscard]] constexpr int steps(const PackedLayout& layout) const {
    return static_cast<int>(ceil_div(ceil_div(layout.k_blocks, split), warps_k));
  }

  /// Of mma.sync: the k-blocks in a chunk of x, a power of 2. It lasts for as many steps as the next takes to arrive.
  [[nodiscard]] constexpr int chunk_blocks(const GemmW4a16Args& a) const {
    const auto fit = std::bit_floor(static_cast<unsigned>(warp_x_lines * std::bit_ceil<unsigned>(warps()) /
                                                          std::min<std::int64_t>(a.m, tile.tokens) / warps_k));
    const auto all = std::bit_ceil(std::max<unsigned>(steps(PackedLayout(a.shape)), 2));
    return static_cast<int>(std::min(std::max(fit, std::bit_ceil(static_cast<unsigned>(stages))), all)) * warps_k;
  }

  /// Of x in one chunk, or for wgmma in one stage.
  [[nodiscard]] constexpr int x_bytes(const GemmW4a16Args& a) const {
    constexpr int kLineBytes = 2 * PackedLayout::kBlockK;
    if (tile.wgmma) return tile.tokens * kLineBytes;
    return static_cast<int>(std::min<std::int64_t>(a.m, tile.tokens)) * (chunk_blocks(a) * kLineBytes + kVectorBytes);
  }

  /// Of all warps. For wgmma it holds x too, and then the codes and the scales.
  [[nodiscard]] constexpr int stage_bytes(const GemmW4a16Args& a) const {
    const PackedLayout layout(a.shape);
    if (!tile.wgmma)
      return warps() * tile.warp_stage_bytes(layout.tile_scale_bytes * (layout.groups_log2 == 1 ? 2 : 1));
    return x_bytes(a) +
           static_cast<int>(
               ceil_div(std::int64_t{row_tiles()} * (PackedLayout::kTileBytes + layout.tile_scale_bytes), 1024) * 1024);
  }

  /// Of all but the sums.
  [[nodiscard]] constexpr int pipeline_bytes(const GemmW4a16Args& a) const {
    const int chunks = tile.wgmma ? 0 : chunk_blocks(a) < steps(PackedLayout(a.shape)) * warps_k ? 2 : 1;
    return stages * stage_bytes(a) + chunks * x_bytes(a);
  }

  /// The MMA results that a block sums over its warps and its cluster, at most.
  [[nodiscard]] constexpr int owned_fragments() const {
    const int of_warp = tile.row_tiles * tile.tokens / 8;
    return static_cast<int>(tile.wgmma ? ceil_div(of_warp, split) * warps_n
                                       : ceil_div(std::int64_t{of_warp} * warps_n, split));
  }

  [[nodiscard]] constexpr int shared_bytes(const GemmW4a16Args& a) const {
    constexpr int kFragmentBytes = kWarpSize * 4 * sizeof(float);
    const int ways = warps_k * split;
    return pipeline_bytes(a) + (ways > 1 ? ways * owned_fragments() * kFragmentBytes : 0);
  }
};

/// The GEMM as the kernels see it. `gemm.w` is the packed weights.
struct W4Params {
  GemmParams gemm;
  PackedLayout layout;
  int stages;
  int x_bytes;
  int stage_bytes;
  int pipeline_bytes;
  int chunk_log2;  ///< Of mma.sync: see W4Config::chunk_blocks().

  /// `group` counts matrices that lie one after another.
  [[nodiscard]] __host__ __device__ const char* matrix(int group) const {
    return static_cast<const char*>(gemm.w) + group * layout.bytes;
  }
};

W4Params w4_params(const GemmW4a16Args& args, const W4Config& config);

bool is_served(const W4Shape& shape);

/// Whether the tile is worth trying: neither mostly empty nor far smaller than the tokens.
bool fits_tokens(const W4Tile& tile, std::int64_t m, const DeviceTraits& device);

bool suits(const W4Config& config, const GemmW4a16Args& args, const DeviceTraits& device);

W4Config choose_w4_config(const GemmW4a16Args& args, const DeviceTraits& device);

std::optional<W4Config> find_w4_config(const LaunchConfig& wanted, const GemmW4a16Args& args,
                                       const DeviceTraits& device);
std::vector<LaunchConfig> list_w4_configs(const GemmW4a16Args& args, const DeviceTraits& device);

// Each takes valid arguments that suit the config, and `options.pdl` only on Hopper.
cudaError_t launch_w4_mma(const GemmW4a16Args& args, const W4Config& config, cudaStream_t stream);
cudaError_t launch_w4_wgmma(const GemmW4a16Args& args, const W4Config& config, int sm_count, cudaStream_t stream);

/// A grouped GEMM with `w4`, as if all its rows were one group's.
GemmW4a16Args w4_args(const GroupedProblem& problem);

struct W4GroupedConfig {
  W4Config block;
  int blocks_per_sm;
};

W4GroupedConfig choose_w4_config(const GroupedProblem& problem, const DeviceTraits& device);

cudaError_t launch_grouped_w4_mma(const GroupedProblem& problem, const W4Config& config, int blocks,
                                  cudaStream_t stream);
cudaError_t launch_grouped_w4_wgmma(const GroupedProblem& problem, const W4Config& config, int blocks,
                                    cudaStream_t stream);

}  // namespace kernelmark::detail
