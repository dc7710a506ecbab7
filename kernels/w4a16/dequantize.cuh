// From packed 4-bit codes to an MMA's first operand, with a few bit operations.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/w4a16/packed_layout.h"

namespace kernelmark::detail {

/// What a kernel is compiled for.
template <class Element, bool kIsFp4, bool kHasShortGroups>
struct WeightKind {
  using T = Element;
  static constexpr bool kFp4 = kIsFp4;
  /// MMA steps of 16 k that surely share their scales.
  static constexpr int kGroupSteps = (kHasShortGroups ? 32 : PackedLayout::kBlockK) / 16;

  static constexpr int kMostScaleBytes = PackedLayout::group_bytes(kFp4) * (kHasShortGroups ? 4 : 1);

  /// Of a tile.
  static __device__ int scale_bytes(const PackedLayout& layout) {
    return kHasShortGroups && !kFp4 ? layout.tile_scale_bytes : kMostScaleBytes;
  }
};

/// For one k-block of one tile. A lane's upper row has the first and the third pair of a word, and its lower the
/// others.
template <class Kind>
class Dequantizer {
  using T = typename Kind::T;
  static constexpr bool kBf16 = std::is_same_v<T, __nv_bfloat16>;
  static constexpr DType kDType = kBf16 ? DType::kBf16 : DType::kFp16;
  using Pair = std::conditional_t<kBf16, __nv_bfloat162, __half2>;

 public:
  /// At each step that starts a group, in order. `tile` is the tile's scales in shared memory.
  __device__ void load_group(const char* tile, const PackedLayout& layout, int step) {
    const int g = threadIdx.x % kWarpSize / 4;
    if constexpr (Kind::kFp4) {
      constexpr std::uint32_t kExponents = Fp4Layout::of(kDType).exponent_mask();
      if (step == 0) exponents_ = reinterpret_cast<const uint2*>(tile)[g];
      scales_ = rotated(step < 4 ? exponents_.x : exponents_.y, step / 2 % 2 * 8, kExponents) & kExponents;
    } else {
      const char* const group = tile + (step / 2 >> (2 - layout.groups_log2)) * PackedLayout::group_bytes(false);
      scales_ = reinterpret_cast<const std::uint32_t*>(group)[g];
      const std::uint32_t zeros = static_cast<std::uint8_t>(group[PackedLayout::kZerosOffset + g]) * 0x10001U;
      for (int row = 0; row < 2; ++row) minus_zeros_[row] = __hmul2(nibbles(zeros, row), __hneg2(nibble_factor(row)));
      if (kBf16) scales_ = bit_cast<std::uint32_t>(__hmul2(bit_cast<Pair>(scales_), twice(0x4280)));  // Times 64.
    }
  }

  /// GPTQ and AWQ: the weights over scales(), which is exact.
  [[nodiscard]] __device__ uint4 unscaled(std::uint32_t word) const {
    return each_pair([&](int pair) { return unscaled(word, pair); });
  }

  /// The weights: in GPTQ and AWQ each rounded once, and in MXFP4 over their row's factor.
  [[nodiscard]] __device__ uint4 scaled(std::uint32_t word) const {
    const auto both = bit_cast<Pair>(scales_);
    return each_pair([&](int pair) {
      const T scale = pair % 2 == 0 ? both.x : both.y;
      return __hmul2(unscaled(word, pair), Pair{scale, scale});
    });
  }

  /// Of the upper and the lower row.
  [[nodiscard]] __device__ float2 scales() const {
    float2 wide;
    Word<T>::unpack(scales_, &wide.x);
    return wide;
  }

 private:
  template <class PairOf>
  static __device__ uint4 each_pair(const PairOf& pair_of) {
    const auto bits = [&](int pair) { return bit_cast<std::uint32_t>(pair_of(pair)); };
    return {bits(0), bits(1), bits(2), bits(3)};
  }

  /// Right in the `wanted` bits. Where none of those wraps round, a shift will do, which the FMA units can take on.
  static __device__ std::uint32_t rotated(std::uint32_t word, int by, std::uint32_t wanted) {
    return wanted >> by << by == wanted ? word << by : __funnelshift_l(word, word, by);
  }

  /// (bits & mask) | rest, in one instruction. With two constants, ptxas would make two.
  static __device__ std::uint32_t mask_into(std::uint32_t bits, std::uint32_t mask, std::uint32_t rest) {
    std::uint32_t result = 0;
    asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(bits), "r"(mask), "r"(rest));
    return result;
  }

  static __device__ Pair twice(std::uint32_t bits) { return bit_cast<Pair>(bits * 0x10001); }

  /// The first or the second nibble of each half, left in place, as a number that grows in step with it. In fp16 that
  /// is 1024 + its bits. bf16 has too few bits for that, but is linear over its 256 least values.
  static __device__ Pair nibbles(std::uint32_t word, int place) {
    const std::uint32_t mask = 0x000f000f << 4 * place;
    return bit_cast<Pair>(kBf16 ? word & mask : mask_into(word, mask, 0x64006400));
  }

  /// Makes a step of that nibble 1 in fp16, and 1 / 64 in bf16, whose range ends there.
  static __device__ Pair nibble_factor(int place) {
    return twice(kBf16 ? (254 - 4 * place) << 7 : (15 - 4 * place) << 10);
  }

  [[nodiscard]] __device__ Pair unscaled(std::uint32_t word, int pair) const {
    if constexpr (Kind::kFp4) {
      constexpr Fp4Layout kLayout = Fp4Layout::of(kDType);
      const auto [rotation, stray_bits, stray_rotation] = kLayout.pairs[pair];
      const std::uint32_t usual_bits = kLayout.code_bits & ~stray_bits;
      const std::uint32_t usual = rotated(word, rotation, usual_bits) & usual_bits;
      return bit_cast<Pair>(stray_bits == 0 ? usual
                                            : mask_into(rotated(word, stray_rotation, stray_bits), stray_bits, usual));
    } else {
      return __hfma2(nibbles(word >> pair / 2 * 8, pair % 2), nibble_factor(pair % 2), minus_zeros_[pair % 2]);
    }
  }

  std::uint32_t scales_;
  Pair minus_zeros_[2];
  uint2 exponents_;
};

}  // namespace kernelmark::detail
