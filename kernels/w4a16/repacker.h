// From a checkpoint's layout to the packed one, a piece at a time. The host and the device both use it.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "kernels/w4a16/packed_layout.h"

namespace kernelmark::detail {

class Repacker {
  using Layout = PackedLayout;
  static constexpr int kTileWords = Layout::kTileBytes / 4;

 public:
  constexpr Repacker(const W4Checkpoint& checkpoint, void* packed)
      : c_(checkpoint), layout_(checkpoint.shape), packed_(static_cast<std::uint8_t*>(packed)) {}

  [[nodiscard]] constexpr std::int64_t pieces() const { return layout_.tiles() * kTileWords; }

  /// Writes one word of codes. The first pieces of a tile write its scales too.
  __host__ __device__ void write(std::int64_t piece) const {
    const std::int64_t tile = piece / kTileWords;
    const auto word = static_cast<int>(piece % kTileWords);
    const std::int64_t block = tile / Layout::kPanelTiles;
    const std::int64_t row =
        block / layout_.k_blocks * Layout::kPanelRows + tile % Layout::kPanelTiles * Layout::kTileRows;
    const std::int64_t k = block % layout_.k_blocks * Layout::kBlockK;
    const int step = word / (kTileWords / 2) * 4 + word % 4;
    reinterpret_cast<std::uint32_t*>(packed_)[piece] = fragment(row, k + std::int64_t{16} * step, word / 4 % kWarpSize);

    std::uint8_t* const scales = packed_ + layout_.scales_offset + tile * layout_.tile_scale_bytes;
    if (is_fp4()) {
      if (word < 8) write_exponents(scales, row, k, word);
    } else if (const int group = word / 8; group < 1 << layout_.groups_log2) {
      write_scales(scales + std::ptrdiff_t{group} * Layout::group_bytes(false), row,
                   k + (group * Layout::kBlockK >> layout_.groups_log2), word % 8);
    }
  }

 private:
  [[nodiscard]] constexpr bool is_fp4() const { return c_.shape.format == W4Format::kMxfp4; }
  [[nodiscard]] constexpr bool exists(std::int64_t n, std::int64_t k) const { return n < c_.shape.n && k < c_.shape.k; }

  static constexpr unsigned nibble(std::uint32_t word, std::int64_t place) { return word >> (place % 8 * 4) & 15; }
  static constexpr std::int64_t awq_place(std::int64_t n) { return n % 8 / 2 + n % 2 * 4; }

  [[nodiscard]] constexpr unsigned zero(std::int64_t n, std::int64_t k) const {
    if (!exists(n, k)) return 0;
    if (c_.qzeros == nullptr) return 8;
    const std::uint32_t word = c_.qzeros[k / c_.shape.group * c_.qzeros_stride + n / 8];
    if (c_.shape.format == W4Format::kAwq) return nibble(word, awq_place(n));
    return (nibble(word, n) + (c_.shape.format == W4Format::kGptq ? 1 : 0)) % 16;
  }

  /// Past k, x is 0, so any code will do.
  [[nodiscard]] constexpr unsigned code(std::int64_t n, std::int64_t k) const {
    if (!exists(n, k)) return 0;
    if (is_fp4()) return nibble(c_.qweight[n * c_.qweight_stride + k / 8], k);
    if (c_.shape.format == W4Format::kAwq) return nibble(c_.qweight[k * c_.qweight_stride + n / 8], awq_place(n));
    return nibble(c_.qweight[k / 8 * c_.qweight_stride + n], k);
  }

  [[nodiscard]] constexpr std::uint32_t fragment(std::int64_t row, std::int64_t k, int lane) const {
    std::uint32_t word = 0;
    for (int i = 0; i < 8; ++i) {
      const int pair = i / 2;
      const unsigned bits =
          code(row + Layout::row_of(lane / 4 + pair % 2 * 8), k + (lane % 4 * 2 + pair / 2 * 8 + i % 2));
      word |= is_fp4() ? placed_fp4(bits, pair, i % 2) : bits << (4 * pair + i % 2 * 16);
    }
    return word;
  }

  [[nodiscard]] constexpr std::uint32_t placed_fp4(unsigned code, int pair, int half) const {
    const Fp4Layout fp4 = Fp4Layout::of(c_.shape.dtype);
    const Fp4Layout::Pair& own = fp4.pairs[pair];
    const std::uint32_t decoded = (code / 8 << 15 | code % 8 * (fp4.code_bits & -fp4.code_bits)) << 16 * half;
    return std::rotr(decoded & ~own.stray_bits, own.rotation) | std::rotr(decoded & own.stray_bits, own.stray_rotation);
  }

  /// Of the MMA's rows `g` and `g` + 8, in one group.
  __host__ __device__ void write_scales(std::uint8_t* group, std::int64_t row, std::int64_t k, int g) const {
    unsigned zeros = 0;
    for (int half = 0; half < 2; ++half) {
      const std::int64_t n = row + Layout::row_of(g + 8 * half);
      reinterpret_cast<std::uint16_t*>(group)[2 * g + half] =
          exists(n, k) ? static_cast<const std::uint16_t*>(c_.scales)[k / c_.shape.group * c_.scales_stride + n] : 0;
      zeros |= zero(n, k) << 4 * half;
    }
    group[Layout::kZerosOffset + g] = zeros;
  }

  [[nodiscard]] __host__ __device__ int e8m0(std::int64_t n, std::int64_t k) const {
    return exists(n, k) ? static_cast<const std::uint8_t*>(c_.scales)[n * c_.scales_stride + k / kMxfp4Group] : 0;
  }

  /// The same in MXFP4, for a whole k-block. With the dtype's largest exponent, a pair comes out as twice its codes.
  __host__ __device__ void write_exponents(std::uint8_t* tile, std::int64_t row, std::int64_t k, int g) const {
    const Fp4Layout fp4 = Fp4Layout::of(c_.shape.dtype);
    std::array<std::uint32_t, 2> words{};
    for (int half = 0; half < 2; ++half) {
      const std::int64_t n = row + Layout::row_of(g + 8 * half);
      int largest = 0;
      for (std::int64_t each = 0; each < c_.shape.k; each += kMxfp4Group) largest = std::max(largest, e8m0(n, each));
      for (int group = 0; group < 4; ++group) {
        const int exponent = std::max(0, (1 << fp4.exponent_bits) - 2 + e8m0(n, k + group * kMxfp4Group) - largest);
        const std::uint32_t placed = exponent << (15 - fp4.exponent_bits);
        words[group / 2] |= std::rotr(placed << 16 * half, group % 2 * 8);
      }
      if (k == 0)
        reinterpret_cast<float*>(packed_ + layout_.factors_offset)[n] = largest == 255 ? NAN : ldexpf(1, largest - 128);
    }
    reinterpret_cast<uint2*>(tile)[g] = {words[0], words[1]};
  }

  W4Checkpoint c_;
  Layout layout_;
  std::uint8_t* packed_;
};

}  // namespace kernelmark::detail
