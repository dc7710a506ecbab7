// How 4-bit weights lie once they are repacked. The host and the device both use it.
//
// A tile is 16 rows x 128 k of w, and a panel four tiles, one above the other: the rows of one wgmma. First come all
// codes, as [panel][k-block][tile][half of k][lane][MMA step] words. A word is what one lane gives one MMA as its first
// operand: four pairs, each split between the word's two halves. Then come all scales, as [panel][k-block][tile]:
//
//   GPTQ, AWQ: for each group, the scales of the MMA's rows g and g + 8 side by side, for each g; then likewise the
//   zeros. MXFP4: for each g, two words that each hold the exponents of both rows in two groups. They are relative to
//   the
//          row's largest scale, so that one multiplication both decodes and scales a pair. Last comes that scale, as
//          one fp32 factor for each row.
//
// Rows and k are filled up to whole panels and k-blocks with weights of 0.
#pragma once

#include <array>
#include <cstdint>

#include "kernelmark/w4a16.h"
#include "kernels/common/sizes.h"

namespace kernelmark::detail {

/// Where a word has its e2m1 codes and its exponents. As the end of a dtype's exponent and the start of its mantissa, a
/// code is its value times the least normal number. Rotating the word left brings a pair's bits to those places.
struct Fp4Layout {
  struct Pair {
    int rotation;
    std::uint32_t stray_bits = 0;  ///< Of `code_bits`, those that need another rotation.
    int stray_rotation = 0;
  };

  std::uint32_t code_bits;  ///< The sign and three more bits, in both halves.
  std::array<Pair, 4> pairs;
  int exponent_bits;

  [[nodiscard]] constexpr std::uint32_t exponent_mask() const { return (0x8000 - (0x8000 >> exponent_bits)) * 0x10001; }

  /// Unpacking a word takes 9 instructions in bf16, and 11 in fp16.
  static constexpr Fp4Layout of(DType dtype) {
    if (dtype == DType::kBf16) return {0x81c081c0, {{{0}, {6}, {26}, {28, 0x01000100, 4}}}, 8};
    return {0x8e008e00, {{{0}, {3}, {6, 0x80008000, 1}, {9, 0x80008000, 2}}}, 5};
  }
};

struct PackedLayout {
  static constexpr int kTileRows = 16;
  static constexpr int kPanelTiles = 4;
  static constexpr int kPanelRows = kPanelTiles * kTileRows;
  static constexpr int kBlockK = 128;
  static constexpr int kTileBytes = kTileRows * kBlockK / 2;
  static constexpr int kZerosOffset = 2 * kTileRows;  ///< Within a group's bytes.

  PackedLayout() = default;

  constexpr explicit PackedLayout(const W4Shape& s)
      : k_blocks(static_cast<int>(ceil_div(s.k, kBlockK))),
        panels(static_cast<int>(ceil_div(s.n, kPanelRows))),
        groups_log2(s.group == 32   ? 2
                    : s.group == 64 ? 1
                                    : 0),
        tile_scale_bytes(group_bytes(s.format == W4Format::kMxfp4) << groups_log2),
        scales_offset(tiles() * kTileBytes),
        factors_offset(scales_offset + tiles() * tile_scale_bytes),
        bytes(factors_offset + (s.format == W4Format::kMxfp4 ? std::int64_t{panels} * kPanelRows * 4 : 0)) {}

  static constexpr int group_bytes(bool is_fp4) { return is_fp4 ? kTileRows : kZerosOffset + kTileRows / 2; }

  /// The row of a tile that a row of the MMA is. Transposed, a lane's sums are then four neighbouring columns of y.
  static constexpr int row_of(int mma_row) { return mma_row % 8 / 2 * 4 + mma_row / 8 * 2 + mma_row % 2; }

  [[nodiscard]] constexpr std::int64_t tiles() const { return std::int64_t{panels} * k_blocks * kPanelTiles; }

  [[nodiscard]] constexpr std::int64_t tile_index(unsigned row_tile, int k_block) const {
    return (std::int64_t{row_tile / kPanelTiles} * k_blocks + k_block) * kPanelTiles + row_tile % kPanelTiles;
  }

  int k_blocks = 0;
  int panels = 0;
  int groups_log2 = 0;  ///< In a k-block. A longer group is repeated in each of its k-blocks.
  int tile_scale_bytes = 0;
  std::int64_t scales_offset = 0;
  std::int64_t factors_offset = 0;
  std::int64_t bytes = 0;
};

}  // namespace kernelmark::detail
