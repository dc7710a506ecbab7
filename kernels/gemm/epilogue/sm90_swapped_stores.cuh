// ScatterStore and GatedStore for the transposed accumulators of MainloopSwapped. They store at once, and only the rows
// that exist.
//
// A fragment is a warp's 16 rows of w times 8 rows of x. With g = lane / 4 and t = lane % 4, a lane's element i is of
// row g + 8 (i / 2) of w, and of row 2 t + i % 2 of x.
#pragma once

#include "kernels/common/ptx_tma.cuh"
#include "kernels/gemm/epilogue/gated_store.cuh"
#include "kernels/gemm/epilogue/scattered_rows.cuh"

namespace kernelmark::detail {

/// Turns a warp's accumulators into rows of y, through a buffer of its own in shared memory.
template <class T>
class Transposer {
 public:
  static constexpr int kBytes = kWarpSize * kVectorBytes;

  __device__ Transposer(const GemmParams& gemm, std::uint32_t buffer) : gemm_(gemm), buffer_(buffer) {}

  /// Takes a lane's pair of each of four 8 x 8 matrices. Lane 4 g + i gets column g of matrix i, rounded.
  __device__ uint4 operator()(const float (&pairs)[4][2]) const {
    const int lane = threadIdx.x % kWarpSize;
    std::uint32_t words[4];
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = Word<Y>::pack(pairs[i]);
    });
    Floats<4> bits;
    __syncwarp();
    ptx::stmatrix_trans(swizzled(lane / 8, lane % 8), words);
    __syncwarp();
    ptx::load_shared_x4(bits.values, swizzled(lane % 4, lane / 4));
    return bit_cast<uint4>(bits);
  }

 private:
  [[nodiscard]] __device__ std::uint32_t swizzled(int matrix, int row) const {
    return buffer_ + (8 * matrix + (row ^ 2 * matrix)) * kVectorBytes;
  }

  const GemmParams& gemm_;
  std::uint32_t buffer_;
};

/// The bias of columns `first`, `first` + 8 and so on, of which those from `end` on are never stored.
template <class T, int kCount>
__device__ __forceinline__ Floats<kCount> bias_of_every_eighth(const GemmParams& gemm, int group, int first, int end) {
  Floats<kCount> biases{};
  if (gemm.bias == nullptr) return biases;
  with_output_type<T>(gemm, [&]<class Y>(Y) {
    const Y* bias = reinterpret_cast<const Y*>(row_of(gemm.bias, group, gemm.n));
#pragma unroll
    for (int i = 0; i < kCount; ++i) biases.values[i] = static_cast<float>(bias[min(first + 8 * i, end - 1)]);
  });
  return biases;
}

/// visit(row) for every kStep-th of a tile's rows. It tests for their end only once in 32, because a warp has little
/// but its own next rows to hide the latency of these.
template <int kM, int kStep, class Visit>
__device__ __forceinline__ void for_each_row(const WorkTile& tile, const Visit& visit) {
#pragma unroll
  for (int first = 0; first < kM; first += kWarpSize) {
    if (first > 0 && tile.row + first >= tile.row_end) return;
#pragma unroll
    for (int row = first; row < first + kWarpSize && row < kM; row += kStep) visit(row);
  }
}

/// Warp i has columns 32 i to 32 i + 31 of the tile, so four lanes store 64 bytes of a row.
template <class T, int kM, int kN>
class SwappedScatterStore : public StoresAtOnce {
 public:
  using Params = ScatterParams;
  static constexpr int kBytesPerWarp = Transposer<T>::kBytes;

  __device__ SwappedScatterStore(const Params& p, const GemmParams& gemm, std::uint32_t buffers, int warp)
      : p_(p), gemm_(gemm), transposed_(gemm, buffers + warp * kBytesPerWarp), warp_(warp) {}

  __device__ void begin(const WorkTile& tile) {
#pragma unroll
    for (int row = 0; row < kM; row += kWarpSize)
      rows_[row / kWarpSize] = {p_, tile.row + row + static_cast<int>(threadIdx.x % kWarpSize), tile};
  }

  __device__ void take(const float (&d)[2][kM / 2], const WorkTile& tile) const {
    const int lane = threadIdx.x % kWarpSize;
    const int first = tile.col + 32 * warp_;
    const int col = first + lane % 4 * 8;
    const Floats<4> bias = bias_of_every_eighth<T, 4>(gemm_, tile.group, first + lane / 4, gemm_.n);
    for_each_row<kM, 8>(tile, [&](int row) {
      const ScatteredRow& own = rows_[row / kWarpSize];
      const int target = __shfl_sync(kWholeWarp, own.target, row + lane / 4);
      float pairs[4][2];
#pragma unroll
      for (int j = 0; j < 2; ++j) {
        const float weight = __shfl_sync(kWholeWarp, own.weight, row + lane % 4 * 2 + j);
#pragma unroll
        for (int i = 0; i < 4; ++i) pairs[i][j] = (d[i % 2][row / 2 + i / 2 * 2 + j] + bias.values[i]) * weight;
      }
      auto* y = reinterpret_cast<uint4*>(row_of(static_cast<std::uint16_t*>(gemm_.y) + col, target, gemm_.y_stride));
      ptx::store_if(target >= 0 && col < gemm_.n, y, transposed_(pairs));
    });
  }

 private:
  const Params& p_;
  const GemmParams& gemm_;
  Transposer<T> transposed_;
  int warp_;
  ScatteredRow rows_[ceil_div(kM, kWarpSize)];  // Lane i has the tile's rows i, i + 32 and so on.
};

/// Warp i has columns 16 i to 16 i + 15 of the tile. With e4m3 operands, the outputs of a row are one block of 128, and
/// y is e4m3.
template <class T, int kM, int kN>
class SwappedGatedStore : public StoresAtOnce {
  static constexpr int kWarps = kN / 2 / 16;
  static_assert(!kIsE4m3<T> || kN / 2 == kScaleBlock);

 public:
  using Params = GatedStoreParams;
  static constexpr int kBytesPerWarp = kIsE4m3<T> ? kM * sizeof(float) : Transposer<T>::kBytes;

  __device__ SwappedGatedStore(const Params& p, const GemmParams& gemm, std::uint32_t buffers, int warp)
      : p_(p), gemm_(gemm), buffers_(buffers), warp_(warp) {}

  __device__ void begin(const WorkTile& /*tile*/) const {}

  __device__ void take(float (&d)[2][kM / 2], const WorkTile& tile) const {
    const int lane = threadIdx.x % kWarpSize;
    const int cols = gemm_.n / 2;
    const int first = tile.col + 16 * warp_;
    const Floats<2> gate_bias = bias_of_every_eighth<T, 2>(gemm_, tile.group, first + lane / 4, cols);
    const Floats<2> up_bias = bias_of_every_eighth<T, 2>(gemm_, tile.group, cols + first + lane / 4, gemm_.n);
    const auto activation = [&](int i) {
      return p_.activation(d[0][i] + gate_bias.values[i / 2 % 2], d[1][i] + up_bias.values[i / 2 % 2]);
    };
    if constexpr (kIsE4m3<T>) {
      float(&h)[kM / 2] = d[0];
      for_each_row<kM, 2>(tile, [&](int row) { h[row / 2] = activation(row / 2); });
      share_peaks(h, tile);
      for_each_row<kM, 8>(tile, [&](int row) { store_quantized(h + row / 2, row, first + lane / 4, tile); });
    } else {
      const Transposer<T> transposed(gemm_, buffers_ + warp_ * kBytesPerWarp);
      const int col = first + lane % 2 * 8;
      for_each_row<kM, 16>(tile, [&](int row) {
        float pairs[4][2];
#pragma unroll
        for (int i = 0; i < 8; ++i) pairs[i / 2][i % 2] = activation(row / 2 + i);
        const int target = tile.row + row + lane / 4 + lane % 4 / 2 * 8;
        auto* y = reinterpret_cast<uint4*>(row_of(static_cast<std::uint16_t*>(gemm_.y) + col, target, gemm_.y_stride));
        ptx::store_if(target < tile.row_end && col < cols, y, transposed(pairs));
      });
    }
  }

 private:
  /// Each warp's largest magnitude in each row.
  [[nodiscard]] __device__ auto peaks() const { return static_cast<float(*)[kM]>(__cvta_shared_to_generic(buffers_)); }

  /// By all consumers.
  __device__ void share_peaks(const float (&h)[kM / 2], const WorkTile& tile) const {
    ptx::bar_sync(ptx::kFirstFreeBarrier, kWarps * kWarpSize);  // The previous tile's have been read.
    for_each_row<kM, 8>(tile, [&](int row) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        float largest = fmaxf(fabsf(h[row / 2 + i]), fabsf(h[row / 2 + 2 + i]));
#pragma unroll
        for (int distance = 4; distance < kWarpSize; distance *= 2)
          largest = fmaxf(largest, __shfl_xor_sync(kWholeWarp, largest, distance));
        if (threadIdx.x % kWarpSize < 4) peaks()[warp_][row + threadIdx.x % 4 * 2 + i] = largest;
      }
    });
    ptx::bar_sync(ptx::kFirstFreeBarrier, kWarps * kWarpSize);
  }

  __device__ void store_quantized(const float* fragment, int first_row, int col, const WorkTile& tile) const {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int own = first_row + threadIdx.x % 4 * 2 + i;
      const int row = tile.row + own;
      if (row >= tile.row_end) continue;
      float largest = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) largest = fmaxf(largest, peaks()[warp][own]);
      const float scale = e4m3_scale_for(largest);
      const float factor = ptx::reciprocal(scale);
      if (threadIdx.x < 4) row_of(p_.y_scale, tile.col / kScaleBlock, p_.rows)[row] = scale;
      const std::uint32_t pair = pair_to_fp8(fragment[i] * factor, fragment[2 + i] * factor, /*e5m2=*/false);
      std::uint8_t* y = row_of(static_cast<std::uint8_t*>(gemm_.y), row, gemm_.y_stride);
      y[col] = pair;
      y[col + 8] = pair >> 8;
    }
  }

  const Params& p_;
  const GemmParams& gemm_;
  std::uint32_t buffers_;
  int warp_;
};

}  // namespace kernelmark::detail
