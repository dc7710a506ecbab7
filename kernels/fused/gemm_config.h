// The ways to launch a fused GEMM. Plain C++: its two kernels are compiled for the tiles here, and the host picks one.
#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include "kernelmark/fused.h"
#include "kernels/common/device_traits.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// As in sm80_gemm_decode.cuh, `fold` K ranges lie side by side in one MMA, in place of rows and tokens.
struct FusedTile {
  static constexpr int kSteps = 2;          ///< Of a chunk of K. A step is one vector of each operand for each lane.
  static constexpr int kStageBytes = 2048;  ///< The rows of one MMA, over one chunk.
  static constexpr int kMaxWarps = 16;

  int fold;
  int token_tiles;  ///< MMAs along M.
  int row_tiles;    ///< MMAs along N.
  int x_chunks;     ///< That a warp has in registers.
  int registers;

  [[nodiscard]] constexpr int mma_tokens() const { return 8 / fold; }
  [[nodiscard]] constexpr int mma_rows() const { return 16 / fold; }
  [[nodiscard]] constexpr int tokens() const { return token_tiles * mma_tokens(); }
  [[nodiscard]] constexpr int rows() const { return row_tiles * mma_rows(); }
  [[nodiscard]] constexpr int chunk() const { return kSteps * 32 * fold; }
  [[nodiscard]] constexpr std::int64_t tiles_along_n(const FusedGemmArgs& a) const {
    return ceil_div(a.rows_of_w(), rows());
  }
  /// The longest K of which a block holds all of x.
  [[nodiscard]] constexpr int held_k() const { return kMaxWarps * x_chunks * chunk(); }
  /// Which vector of a chunk a lane has in a step. The first step's load of x asks for whole lines.
  [[nodiscard]] constexpr unsigned vector(unsigned lane, int step) const {
    return fold == 1 ? lane % 4 * kSteps + step : step * 4 * fold + lane % (4 * fold);
  }
  /// A token's sums in shared memory, padded against bank conflicts.
  [[nodiscard]] constexpr int pitch() const { return fold == 1 ? rows() + 4 : rows(); }
  [[nodiscard]] constexpr int sums() const { return tokens() * pitch(); }
  /// The epilogue takes the sums in pairs.
  [[nodiscard]] constexpr int pairs() const { return tokens() * rows() / 2; }
};

// sm80_fused_gemv.cuh

/// The first is for small matrices, whose time is latency: its two MMAs overlap.
inline constexpr auto kFusedGemvTiles = std::to_array<FusedTile>({
    {.fold = 8, .token_tiles = 1, .row_tiles = 2, .x_chunks = 1, .registers = 56},
    {.fold = 8, .token_tiles = 1, .row_tiles = 1, .x_chunks = 2, .registers = 64},
    {.fold = 4, .token_tiles = 1, .row_tiles = 1, .x_chunks = 2, .registers = 64},
    {.fold = 2, .token_tiles = 1, .row_tiles = 1, .x_chunks = 2, .registers = 64},
});

struct FusedGemvConfig {
  int tile;
  int warps;
  int block_tiles;  ///< The most tiles of W's rows that a block takes.
  int stages;       ///< Of each warp's pipeline.
  int in_flight;    ///< The most of them that load at once.

  [[nodiscard]] constexpr int shared_bytes() const {
    return warps *
           (stages * FusedTile::kStageBytes + block_tiles * kFusedGemvTiles.at(tile).sums() * int{sizeof(float)});
  }
};

// sm80_fused_gemm.cuh

inline constexpr auto kFusedGemmTiles = std::to_array<FusedTile>({
    {.fold = 1, .token_tiles = 1, .row_tiles = 2, .x_chunks = 3, .registers = 128},
    {.fold = 1, .token_tiles = 2, .row_tiles = 2, .x_chunks = 3, .registers = 128},
});

struct FusedGemmConfig {
  /// Blocks of so few warps have a kernel of their own, since each thread finishes more outputs.
  static constexpr int kNarrowWarps = 2;

  int tile;
  int warps;  ///< kNarrowWarps, or at least twice that.
  int split;  ///< Blocks, in a cluster, that share a tile's K. A power of two.

  [[nodiscard]] constexpr int shared_bytes() const {
    const FusedTile& t = kFusedGemmTiles.at(tile);
    return warps * t.x_chunks * t.row_tiles * FusedTile::kStageBytes + 2 * t.pairs() * int{sizeof(float)};
  }
};

using FusedConfig = std::variant<FusedGemvConfig, FusedGemmConfig>;

/// Only the pipeline depends on `options`, and not the order of any sum.
FusedConfig choose_fused_config(const FusedGemmArgs& args, const DeviceTraits& device);

}  // namespace kernelmark::detail
