// The ways to launch a GEMM. Plain C++: each kernel is compiled for the tiles listed here, and the host picks one.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <variant>

#include "kernels/common/device_traits.h"
#include "kernels/common/sizes.h"
#include "kernels/gemm/problem.h"
#include "kernels/gemm/tile_order.h"

namespace kernelmark::detail {

inline constexpr int kGemmOutputBytes = 2;

// sm80_gemm_decode.cuh

struct DecodeTile {
  int fold;         ///< K ranges that lie side by side in one MMA, in place of rows and tokens.
  int row_tiles;    ///< MMAs along N.
  int token_tiles;  ///< MMAs along M.
  int depth;        ///< Vectors of each row that a thread has in flight.
  /// The warps that fit in an SM's registers, with 16-bit operands and with e4m3. 0 where it is not compiled.
  std::array<int, 2> warps_per_sm;
  bool aligned = true;

  [[nodiscard]] constexpr int resident_warps(bool fp8) const { return warps_per_sm.at(fp8 ? 1 : 0); }
  [[nodiscard]] constexpr bool serves(bool fp8) const { return resident_warps(fp8) > 0; }
  [[nodiscard]] constexpr int rows() const { return row_tiles * 16 / fold; }
  [[nodiscard]] constexpr int tokens() const { return token_tiles * 8 / fold; }
  /// Of K, for one warp.
  [[nodiscard]] constexpr int step_bytes() const { return 4 * kVectorBytes * fold; }
  [[nodiscard]] constexpr int chunk_bytes() const { return depth * step_bytes(); }
  /// A token's sums in shared memory, padded against bank conflicts.
  [[nodiscard]] constexpr int pitch() const { return fold == 1 ? rows() + 4 : rows(); }
  [[nodiscard]] constexpr int sums() const { return tokens() * pitch(); }
};

inline constexpr auto kDecodeTiles = std::to_array<DecodeTile>({
    {.fold = 8, .row_tiles = 1, .token_tiles = 1, .depth = 2, .warps_per_sm = {40, 32}},
    {.fold = 8, .row_tiles = 2, .token_tiles = 1, .depth = 1, .warps_per_sm = {36, 32}},
    {.fold = 2, .row_tiles = 1, .token_tiles = 1, .depth = 2, .warps_per_sm = {40, 32}},
    {.fold = 2, .row_tiles = 1, .token_tiles = 2, .depth = 2, .warps_per_sm = {32, 24}},
    {.fold = 2, .row_tiles = 2, .token_tiles = 2, .depth = 2, .warps_per_sm = {20, 16}},
    {.fold = 2, .row_tiles = 1, .token_tiles = 4, .depth = 1, .warps_per_sm = {32, 24}},
    {.fold = 2, .row_tiles = 1, .token_tiles = 4, .depth = 2, .warps_per_sm = {20, 16}},
    {.fold = 2, .row_tiles = 2, .token_tiles = 4, .depth = 2, .warps_per_sm = {16, 0}},
    {.fold = 1, .row_tiles = 2, .token_tiles = 2, .depth = 2, .warps_per_sm = {20, 16}},
    {.fold = 1, .row_tiles = 1, .token_tiles = 2, .depth = 1, .warps_per_sm = {24, 16}, .aligned = false},
});

struct DecodeConfig {
  static constexpr int kMaxWarps = 16;

  int tile;
  int warps;
  int split = 1;  ///< Blocks, in a cluster, that share a tile's K.

  bool operator==(const DecodeConfig&) const = default;

  [[nodiscard]] constexpr int shared_bytes() const {
    return (warps + (split > 1 ? split : 0)) * kDecodeTiles.at(tile).sums() * static_cast<int>(sizeof(float));
  }
};

// sm80_gemm_stream.cuh

struct StreamConfig {
  static constexpr int kSide = 16;
  static constexpr int kChunkBytes = 256;  // Of K, for one warp.
  static constexpr int kStages = 2;
  static constexpr int kStageBytes = (kSide + 1) * kChunkBytes;  // With room for scales.
  static constexpr int kPitch = kSide + 4;                       // Of a token's sums, padded against bank conflicts.
  static constexpr int kMaxWarps = 10;

  int warps;

  bool operator==(const StreamConfig&) const = default;

  [[nodiscard]] static std::int64_t chunks(const GemmProblem& a) { return ceil_div(a.k_bytes(), kChunkBytes); }
  /// The fewest blocks that need no more waves: a last wave of only a few would leave DRAM half idle.
  [[nodiscard]] static std::int64_t blocks(const GemmProblem& a, const DeviceTraits& device) {
    const std::int64_t tiles = ceil_div(a.n, kSide);
    return ceil_div(tiles, ceil_div(tiles, device.sm_count));
  }
  [[nodiscard]] std::int64_t shared_bytes(const GemmProblem& a) const {
    constexpr std::int64_t kSumBytes = std::int64_t{sizeof(float)} * kSide * kPitch;
    return chunks(a) * kSide * kChunkBytes + warps * (std::int64_t{kStages} * kStageBytes + kSumBytes);
  }
  [[nodiscard]] bool holds(const GemmProblem& a, const DeviceTraits& device) const {
    return a.m <= kSide && warps >= 1 && warps <= std::min<std::int64_t>(kMaxWarps, chunks(a)) &&
           shared_bytes(a) <= device.shared_bytes_per_block;
  }
};

// sm80_gemm_tiled.cuh

struct TiledConfig {
  static constexpr int kSide = 128;
  static constexpr int kRowBytes = 128;  // Of K, in one k-block.
  static constexpr int kStages = 3;
  static constexpr int kStageBytes = 2 * kSide * kRowBytes;
  static_assert(kStages * kStageBytes <= 99 << 10, "the least that a card from sm_80 on gives a block");

  /// Four warps of 64 x 64 outputs read a third less of shared memory than eight of 64 x 32. But they have no registers
  /// left for FP8's second set of sums, or for the loads of unaligned rows.
  static constexpr int kFewWarps = 4;
  static constexpr int kManyWarps = 8;

  bool aligned;
  int warps = kManyWarps;

  bool operator==(const TiledConfig&) const = default;
};

// sm90_gemm_persistent.cuh and sm90_gemm_split_k.cuh

/// The operand that a pair of blocks loads once for both.
enum class Multicast { kNone, kW, kX };

constexpr int blocks_that_share(Multicast multicast) { return multicast == Multicast::kNone ? 1 : 2; }

struct HopperTile {
  static constexpr int kRowBytes = 128;  // Of K, in one k-block: the width of the swizzle.

  int m;
  int n;

  [[nodiscard]] constexpr int consumer_warps() const { return m / 16; }
  [[nodiscard]] constexpr int stage_bytes() const { return (m + n) * kRowBytes; }
  /// Wherever a tile lies, each of so many groups of its columns is within one block of w's scales.
  [[nodiscard]] constexpr int scale_groups() const { return n / std::gcd(n, int{kScaleBlock}); }
  [[nodiscard]] static std::int64_t k_blocks(const GemmProblem& a) { return ceil_div(a.k_bytes(), kRowBytes); }

  // A unit is one tile, or the two that share an operand.
  [[nodiscard]] constexpr std::int64_t row_units(std::int64_t rows, Multicast multicast) const {
    return ceil_div(rows, multicast == Multicast::kW ? 2 * m : m);
  }
  [[nodiscard]] constexpr std::int64_t col_units(std::int64_t cols, Multicast multicast) const {
    return ceil_div(cols, multicast == Multicast::kX ? 2 * n : n);
  }
  [[nodiscard]] TileOrder order(const GemmProblem& a, Multicast multicast, int band) const {
    return {static_cast<std::uint32_t>(row_units(a.m, multicast)),
            static_cast<std::uint32_t>(col_units(a.n, multicast)), static_cast<std::uint32_t>(band)};
  }
  /// Each half of a multicast operand must be whole periods of the swizzle, which are 8 rows.
  [[nodiscard]] constexpr bool allows(Multicast multicast) const { return multicast != Multicast::kW || n % 16 == 0; }
};

inline constexpr auto kPersistentTiles = std::to_array<HopperTile>({
    {64, 32},   {64, 48},   {64, 64},   {64, 80},   {64, 96},   {64, 112},  {64, 128},
    {64, 256},  {128, 64},  {128, 80},  {128, 96},  {128, 112}, {128, 128}, {128, 136},
    {128, 144}, {128, 160}, {128, 176}, {128, 192}, {128, 208}, {128, 224}, {128, 256},
});

inline constexpr auto kSplitKTiles = std::to_array<HopperTile>(
    {{64, 32}, {64, 48}, {64, 64}, {64, 96}, {64, 128}, {128, 32}, {128, 64}, {128, 96}, {128, 128}});

/// Rows of units that are walked together (tile_order.h): about the root of the number in work at once.
inline constexpr int kUsualBand = 8;

struct PersistentConfig {
  int tile;
  Multicast multicast = Multicast::kNone;
  int band = kUsualBand;

  bool operator==(const PersistentConfig&) const = default;
};

struct SplitKConfig {
  int tile;
  int split;
  Multicast multicast = Multicast::kNone;

  bool operator==(const SplitKConfig&) const = default;
};

using GemmConfig = std::variant<DecodeConfig, TiledConfig, PersistentConfig, SplitKConfig, StreamConfig>;

// Each takes valid arguments that suit the config, and `options.pdl` only on Hopper.
cudaError_t launch_gemm(const GemmProblem& args, const DecodeConfig& config, const DeviceTraits& device,
                        cudaStream_t stream);
cudaError_t launch_gemm(const GemmProblem& args, const StreamConfig& config, const DeviceTraits& device,
                        cudaStream_t stream);
cudaError_t launch_gemm(const GemmProblem& args, const TiledConfig& config, const DeviceTraits& device,
                        cudaStream_t stream);
cudaError_t launch_gemm(const GemmProblem& args, const PersistentConfig& config, const DeviceTraits& device,
                        cudaStream_t stream);
cudaError_t launch_gemm(const GemmProblem& args, const SplitKConfig& config, const DeviceTraits& device,
                        cudaStream_t stream);

// The persistent launch for each mainloop, each in a source file of its own.
cudaError_t launch_persistent_fp16(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                   cudaStream_t stream);
cudaError_t launch_persistent_bf16(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                   cudaStream_t stream);
cudaError_t launch_persistent_fp8_block(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                        cudaStream_t stream);
cudaError_t launch_persistent_fp8(const GemmProblem& args, const PersistentConfig& config, int sm_count,
                                  cudaStream_t stream);

}  // namespace kernelmark::detail
