#include "baselines/w4a16/host.h"

#include <bit>
#include <cstring>

#include "baselines/common/elements.cuh"
#include "baselines/matmul/matmul.h"
#include "kernels/w4a16/repacker.h"

namespace kernelmark::baselines {
namespace {

using detail::Fp4Layout;
using Layout = detail::PackedLayout;

template <class T>
T read(const std::byte* array, std::int64_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

double half_of(std::uint32_t pair, int index, DType dtype) {
  const auto bits = static_cast<std::uint16_t>(pair >> 16 * index);
  return dtype == DType::kFp16 ? __half2float(__ushort_as_half(bits)) : __bfloat162float(__ushort_as_bfloat16(bits));
}

/// As the kernels work it out.
double unpacked_weight(const W4Shape& s, const std::byte* packed, std::int64_t n, std::int64_t k) {
  const Layout layout(s);
  int mma_row = 0;
  while (Layout::row_of(mma_row) != n % Layout::kTileRows) ++mma_row;
  const int g = mma_row % 8;
  const int lower = mma_row / 8;
  const auto within = static_cast<int>(k % Layout::kBlockK);
  const int step = within / 16;
  const int pair = within % 16 / 8 * 2 + lower;
  const std::int64_t tile = layout.tile_index(n / Layout::kTileRows, static_cast<int>(k / Layout::kBlockK));
  const int lane = 4 * g + within % 8 / 2;
  const auto word =
      read<std::uint32_t>(packed + tile * Layout::kTileBytes, (step / 4 * detail::kWarpSize + lane) * 4 + step % 4);
  const std::byte* scales = packed + layout.scales_offset + tile * layout.tile_scale_bytes;

  if (s.format != W4Format::kMxfp4) {
    scales += std::ptrdiff_t{within << layout.groups_log2} / Layout::kBlockK * Layout::group_bytes(false);
    const int zero = read<std::uint8_t>(scales, Layout::kZerosOffset + g) >> 4 * lower & 15;
    return (static_cast<int>(word >> (4 * pair + within % 2 * 16) & 15) - zero) *
           half_of(read<std::uint32_t>(scales, g), lower, s.dtype);
  }
  const Fp4Layout fp4 = Fp4Layout::of(s.dtype);
  const auto& [rotation, stray_bits, stray_rotation] = fp4.pairs.at(pair);
  const std::uint32_t codes =
      (std::rotl(word, rotation) & fp4.code_bits & ~stray_bits) | (std::rotl(word, stray_rotation) & stray_bits);
  const std::uint32_t exponents =
      std::rotl(read<std::uint32_t>(scales, 2 * g + step / 4), step / 2 % 2 * 8) & fp4.exponent_mask();
  return half_of(codes, within % 2, s.dtype) * half_of(exponents, lower, s.dtype) *
         read<float>(packed + layout.factors_offset, n);
}

}  // namespace

void repack_on_host(const RepackW4Args& args) {
  const detail::Repacker repacker(args.checkpoint, args.packed);
  for (std::int64_t piece = 0; piece < repacker.pieces(); ++piece) repacker.write(piece);
}

std::vector<std::uint16_t> unpack_on_host(const W4Shape& s, const void* packed, std::int64_t matrices) {
  std::vector<std::uint16_t> weights(matrices * s.n * s.k);
  for (std::int64_t row = 0; row < matrices * s.n; ++row) {
    const std::byte* matrix = static_cast<const std::byte*>(packed) + row / s.n * Layout(s).bytes;
    for (std::int64_t k = 0; k < s.k; ++k)
      store(s.dtype, weights.data(), row * s.k + k, static_cast<float>(unpacked_weight(s, matrix, row % s.n, k)));
  }
  return weights;
}

void gemm_w4a16_on_host(const GemmW4a16Args& args) {
  const std::vector<std::uint16_t> weights = unpack_on_host(args.shape, args.w);
  GemmArgs plain = as_16_bit_gemm(args);
  plain.w = weights.data();
  matmul_on_host(plain);
}

}  // namespace kernelmark::baselines
