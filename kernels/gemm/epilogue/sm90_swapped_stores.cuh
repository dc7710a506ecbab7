// ScatterStore and GatedStore for the transposed accumulators of MainloopSwapped. They store at once, from registers,
// and only the eights of rows that exist.
#pragma once

#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/epilogue/gated_store.cuh"
#include "kernels/gemm/epilogue/scattered_rows.cuh"

namespace kernelmark::detail {

/// A consumer warp's 16 columns of y in one half of a tile. A fragment is those of 8 rows: with g = lane / 4 and
/// t = lane % 4, a lane's element i is y[2 t + i % 2, g + 8 (i / 2)].
template <class T>
class SwappedColumns {
 public:
  /// `end` is that of y's columns, and `bias_offset` where the bias of column 0 lies in the group's.
  __device__ SwappedColumns(const GemmParams& gemm, int group, int first, int end, int bias_offset)
      : gemm_(gemm), first_(first), end_(end) {
    if (gemm.bias == nullptr) return;
    with_output_type<T>(gemm, [&]<class Y>(Y) {
      const Y* bias = reinterpret_cast<const Y*>(row_of(gemm.bias, group, gemm.n)) + bias_offset;
#pragma unroll
      for (int i = 0; i < 2; ++i) bias_[i] = static_cast<float>(bias[min(own_col(2 * i), end - 1)]);
    });
  }

  [[nodiscard]] __device__ int own_col(int element) const {
    return first_ + threadIdx.x % kWarpSize / 4 + element / 2 * 8;
  }

  [[nodiscard]] __device__ float bias(int element) const { return bias_[element / 2]; }

  /// Transposes a fragment, so that four lanes store one 32-byte sector. Row g goes to `target`, unless that is
  /// negative.
  __device__ void store(const float* fragment, int target) const {
    std::uint32_t low = 0;
    std::uint32_t high = 0;
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
      low = Word<Y>::pack(fragment);
      high = Word<Y>::pack(fragment + 2);
    });
    low = ptx::movmatrix_trans(low);
    high = ptx::movmatrix_trans(high);
    const bool odd = threadIdx.x % 2 != 0;
    const std::uint32_t other = __shfl_xor_sync(kWholeWarp, odd ? low : high, 1);
    const int col = first_ + threadIdx.x % 2 * 8 + (threadIdx.x & 2) * 2;
    if (target < 0 || col >= end_) return;
    *reinterpret_cast<uint2*>(row_of(static_cast<std::uint16_t*>(gemm_.y), target, gemm_.y_stride) + col) =
        odd ? uint2{other, high} : uint2{low, other};
  }

 private:
  const GemmParams& gemm_;
  int first_;
  int end_;
  float bias_[2] = {};
};

template <class T, int kM, int kN>
class SwappedScatterStore : public StoresAtOnce {
 public:
  using Params = ScatterParams;
  static constexpr int kBytesPerWarp = 0;

  __device__ SwappedScatterStore(const Params& p, const GemmParams& gemm, std::uint32_t /*buffers*/, int warp)
      : p_(p), gemm_(gemm), warp_(warp) {}

  __device__ void begin(const WorkTile& tile) {
#pragma unroll
    for (int row = 0; row < kM; row += kWarpSize)
      rows_[row / kWarpSize] = {p_, tile.row + row + static_cast<int>(threadIdx.x % kWarpSize), tile};
  }

  __device__ void take(const float (&d)[2][kM / 2], const WorkTile& tile) const {
    const int lane = threadIdx.x % kWarpSize;
    const int first = tile.col + 16 * warp_;
    const SwappedColumns<T> halves[] = {{gemm_, tile.group, first, gemm_.n, 0},
                                        {gemm_, tile.group, first + kN / 2, gemm_.n, 0}};
#pragma unroll
    for (int row = 0; row < kM; row += 8) {
      if (tile.row + row >= tile.row_end) break;
      const ScatteredRow& own = rows_[row / kWarpSize];
      const int target = __shfl_sync(kWholeWarp, own.target, row + lane / 4);
      const float weights[] = {__shfl_sync(kWholeWarp, own.weight, row + lane % 4 * 2),
                               __shfl_sync(kWholeWarp, own.weight, row + lane % 4 * 2 + 1)};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float fragment[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) fragment[i] = (d[half][row / 2 + i] + halves[half].bias(i)) * weights[i % 2];
        halves[half].store(fragment, target);
      }
    }
  }

 private:
  const Params& p_;
  const GemmParams& gemm_;
  int warp_;
  ScatteredRow rows_[ceil_div(kM, kWarpSize)];  // Lane i has the tile's rows i, i + 32 and so on.
};

/// With e4m3 operands, the outputs of a row are one block of 128, and y is e4m3.
template <class T, int kM, int kN>
class SwappedGatedStore : public StoresAtOnce {
  static constexpr int kWarps = kN / 2 / 16;
  static_assert(!kIsE4m3<T> || kN / 2 == kScaleBlock);

 public:
  using Params = GatedStoreParams;
  static constexpr int kBytesPerWarp = kIsE4m3<T> ? kM * sizeof(float) : 0;

  __device__ SwappedGatedStore(const Params& p, const GemmParams& gemm, std::uint32_t buffers, int warp)
      : p_(p), gemm_(gemm), peaks_(static_cast<float (*)[kM]>(__cvta_shared_to_generic(buffers))), warp_(warp) {}

  __device__ void begin(const WorkTile& /*tile*/) const {}

  __device__ void take(float (&d)[2][kM / 2], const WorkTile& tile) const {
    const int cols = gemm_.n / 2;
    const SwappedColumns<T> gate(gemm_, tile.group, tile.col + 16 * warp_, cols, 0);
    const SwappedColumns<T> up(gemm_, tile.group, tile.col + 16 * warp_, cols, cols);
    float(&h)[kM / 2] = d[0];
    for_each_eight(tile, [&](int row) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        h[row / 2 + i] = p_.activation(d[0][row / 2 + i] + gate.bias(i), d[1][row / 2 + i] + up.bias(i));
    });
    if constexpr (kIsE4m3<T>) {
      share_peaks(h, tile);
      for_each_eight(tile, [&](int row) { store_quantized(h + row / 2, row, gate, tile); });
    } else {
      for_each_eight(tile, [&](int row) {
        const int target = tile.row + row + threadIdx.x % kWarpSize / 4;
        gate.store(h + row / 2, target < tile.row_end ? target : -1);
      });
    }
  }

 private:
  template <class Visit>
  static __device__ void for_each_eight(const WorkTile& tile, const Visit& visit) {
#pragma unroll
    for (int row = 0; row < kM; row += 8) {
      if (tile.row + row < tile.row_end) visit(row);
    }
  }

  /// By all consumers: each warp's largest magnitude in each row, into `peaks_`.
  __device__ void share_peaks(const float (&h)[kM / 2], const WorkTile& tile) const {
    ptx::bar_sync(ptx::kFirstFreeBarrier, kWarps * kWarpSize);  // The previous tile's have been read.
    for_each_eight(tile, [&](int row) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        float largest = fmaxf(fabsf(h[row / 2 + i]), fabsf(h[row / 2 + 2 + i]));
#pragma unroll
        for (int distance = 4; distance < kWarpSize; distance *= 2)
          largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, distance));
        if (threadIdx.x % kWarpSize < 4) peaks_[warp_][row + threadIdx.x % 4 * 2 + i] = largest;
      }
    });
    ptx::bar_sync(ptx::kFirstFreeBarrier, kWarps * kWarpSize);
  }

  __device__ void store_quantized(const float* fragment, int first_row, const SwappedColumns<T>& columns,
                                  const WorkTile& tile) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own = first_row + threadIdx.x % 4 * 2 + i;
      const int row = tile.row + own;
      if (row >= tile.row_end) continue;
      float largest = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) largest = fmaxf(largest, peaks_[warp][own]);
      const float scale = e4m3_scale_for(largest);
      const float factor = ptx::reciprocal(scale);
      if (threadIdx.x < 4) row_of(p_.y_scale, tile.col / kScaleBlock, p_.rows)[row] = scale;
      const std::uint32_t pair = pair_to_fp8(fragment[i] * factor, fragment[2 + i] * factor, /*e5m2=*/false);
      std::uint8_t* y = row_of(static_cast<std::uint8_t*>(gemm_.y), row, gemm_.y_stride);
      y[columns.own_col(i)] = pair;
      y[columns.own_col(2 + i)] = pair >> 8;
    }
  }

  const Params& p_;
  const GemmParams& gemm_;
  float (*peaks_)[kM];  // By warp, in shared memory.
  int warp_;
};

}  // namespace kernelmark::detail
