// The epilogue of a MoE layer's gate_up GEMM. A warp's accumulators are 16 rows of gate and then the same columns of
// up, so each lane holds both halves of its outputs. It adds the bias, applies the activation, and stores from
// registers.
#pragma once

#include "kernels/gemm/epilogue/direct_store.cuh"
#include "kernels/gemm/epilogue/gated_activation.cuh"
#include "kernels/gemm/tile_scheduler.cuh"
#include "kernels/quantize/convert.cuh"

namespace kernelmark::detail {

struct GatedStoreParams {
  GatedActivation activation;
  float* y_scale;  ///< [blocks, rows], where y is quantized.
  int rows;
};

/// For a store that leaves nothing to the next tile's mainloop.
struct StoresAtOnce {
  __device__ void drain(int /*first_col*/, int /*end*/) const {}

  template <class Mainloop>
  __device__ void flush(const Mainloop& /*mainloop*/) const {}
};

/// With `kQuantizes`, the outputs of a row are one block of 128, and y is e4m3.
template <class T, int kN, bool kQuantizes>
class GatedStore : public StoresAtOnce {
  static constexpr int kCols = kN / 2;
  static_assert(!kQuantizes || kCols == kScaleBlock);

 public:
  using Params = GatedStoreParams;
  static constexpr int kBytesPerWarp = 0;

  __device__ GatedStore(const Params& p, const GemmParams& gemm, std::uint32_t /*buffers*/, int warp)
      : p_(p), gemm_(gemm), warp_(warp) {}

  __device__ void begin(const WorkTile& /*tile*/) const {}

  __device__ void take(float (&d)[kN / 2], const WorkTile& tile) const {
    const int first_row = tile.row + 16 * warp_;
    if (first_row >= tile.row_end) return;
    if (gemm_.bias != nullptr) add_bias(d, tile);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float h[kCols / 4];
#pragma unroll
      for (int i = 0; i < kCols / 4; ++i) {
        const int at = i / 2 * 4 + 2 * half + i % 2;
        h[i] = p_.activation(d[at], d[at + kCols / 2]);
      }
      const int row = first_row + threadIdx.x % kWarpSize / 4 + 8 * half;
      kQuantizes ? store_quantized(h, row, tile) : store(h, row, tile);
    }
  }

 private:
  static __device__ int own_col(const WorkTile& tile) { return tile.col + threadIdx.x % 4 * 2; }

  __device__ void add_bias(float (&d)[kN / 2], const WorkTile& tile) const {
    const int cols = gemm_.n / 2;
    const std::uint16_t* bias = row_of(gemm_.bias, tile.group, gemm_.n) + own_col(tile);
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
#pragma unroll
      for (int j = 0; j < kN; j += 8) {
        if (tile.col + j % kCols >= cols) continue;
        const int col = j / kCols * cols + j % kCols;
        float pair[2];
        Word<Y>::unpack(*reinterpret_cast<const std::uint32_t*>(bias + col), pair);
#pragma unroll
        for (int i = 0; i < 4; ++i) d[j / 2 + i] += pair[i % 2];
      }
    });
  }

  __device__ void store(const float (&h)[kCols / 4], int row, const WorkTile& tile) const {
    if (row >= tile.row_end) return;
    std::uint16_t* y = row_of(static_cast<std::uint16_t*>(gemm_.y), row, gemm_.y_stride) + own_col(tile);
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
#pragma unroll
      for (int j = 0; j < kCols; j += 8) {
        if (tile.col + j < gemm_.n / 2) *reinterpret_cast<std::uint32_t*>(y + j) = Word<Y>::pack(h + j / 4);
      }
    });
  }

  __device__ void store_quantized(const float (&h)[kCols / 4], int row, const WorkTile& tile) const {
    float largest = 0;
#pragma unroll
    for (const float value : h) largest = fmaxf(largest, fabsf(value));
    largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, 1));
    largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, 2));
    if (row >= tile.row_end) return;
    const float scale = e4m3_scale_for(largest);
    const float factor = ptx::reciprocal(scale);
    if (threadIdx.x % 4 == 0) row_of(p_.y_scale, tile.col / kCols, p_.rows)[row] = scale;
    std::uint8_t* y = row_of(static_cast<std::uint8_t*>(gemm_.y), row, gemm_.y_stride) + own_col(tile);
#pragma unroll
    for (int j = 0; j < kCols; j += 8)
      *reinterpret_cast<std::uint16_t*>(y + j) = pair_to_fp8(h[j / 4] * factor, h[j / 4 + 1] * factor, /*e5m2=*/false);
  }

  const Params& p_;
  const GemmParams& gemm_;
  int warp_;
};

}  // namespace kernelmark::detail
