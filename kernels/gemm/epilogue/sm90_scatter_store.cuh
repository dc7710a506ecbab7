// The store of a grouped GEMM, whose rows stop at a group's end and may each go anywhere, which the TMA cannot do.
//
// As in TmaStore, a finished tile is only rounded into spare registers, and leaves under the next tile's mainloop. A
// subtile of 16 rows x 64 columns goes through a buffer of the warp's own, so that eight lanes store 128 bytes of a
// row.
#pragma once

#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_tma.cuh"
#include "kernels/gemm/epilogue/output_type.cuh"
#include "kernels/gemm/epilogue/scattered_rows.cuh"

namespace kernelmark::detail {

/// Has the interface of TmaStore, which documents it.
template <class T, int kN>
class ScatterStore {
  static constexpr int kSubtileCols = 64;
  static constexpr int kRowBytes = kSubtileCols * kGemmOutputBytes;
  static_assert(kN % kSubtileCols == 0);

 public:
  using Params = ScatterParams;
  static constexpr int kBytesPerWarp = 16 * kRowBytes;

  __device__ ScatterStore(const Params& p, const GemmParams& gemm, std::uint32_t buffers, int warp)
      : p_(p), gemm_(gemm), buffer_(buffers + warp * kBytesPerWarp), warp_(warp) {}

  __device__ void begin(const WorkTile& tile) {
    next_ = {p_, tile.row + 16 * warp_ + static_cast<int>(threadIdx.x % 16), tile};
  }

  __device__ void take(const float (&d)[kN / 2], const WorkTile& tile) {
    const int upper_row = threadIdx.x % kWarpSize / 4;
    const float weights[] = {__shfl_sync(kWholeWarp, next_.weight, upper_row),
                             __shfl_sync(kWholeWarp, next_.weight, upper_row + 8)};
    with_output_type<T>(gemm_, [&]<class Y>(Y) {
#pragma unroll
      for (int i = 0; i < kN / 4; ++i) {
        const float pair[] = {d[2 * i] * weights[i % 2], d[2 * i + 1] * weights[i % 2]};
        words_[i] = Word<Y>::pack(pair);
      }
    });
    target_ = next_.target;
    col_ = tile.row + 16 * warp_ < tile.row_end ? tile.col : kNothing;
  }

  __device__ void drain(int first_col, int end) const {
#pragma unroll
    for (int i = ceil_div(first_col, kSubtileCols); i * kSubtileCols < end; ++i) {
      if (col_ + i * kSubtileCols < gemm_.n) store_subtile(i);
    }
  }

  template <class Mainloop>
  __device__ void flush(const Mainloop& /*mainloop*/) const {
    drain(0, kN);
  }

 private:
  static constexpr int kNothing = INT32_MAX - kN;

  __device__ void store_subtile(int index) const {
    const int lane = threadIdx.x % kWarpSize;
    __syncwarp();
#pragma unroll
    for (int col = 0; col < kSubtileCols; col += 16) {
      const int vector = (col * kGemmOutputBytes / kVectorBytes + lane / 16) ^ lane % 8;
      ptx::stmatrix(buffer_ + lane % 16 * kRowBytes + vector * kVectorBytes, words_ + (index * kSubtileCols + col) / 4);
    }
    __syncwarp();
    const int col = col_ + index * kSubtileCols + lane % 8 * (kVectorBytes / kGemmOutputBytes);
#pragma unroll
    for (int row = 0; row < 16; row += 4) {
      const int own = row + lane / 8;
      const int target = __shfl_sync(kWholeWarp, target_, own);
      Floats<4> bits;
      ptx::load_shared_x4(bits.values, buffer_ + own * kRowBytes + (lane % 8 ^ own % 8) * kVectorBytes);
      auto* y = reinterpret_cast<uint4*>(row_of(static_cast<std::uint16_t*>(gemm_.y), target, gemm_.y_stride) + col);
      ptx::store_if(target >= 0 && col < gemm_.n, y, bit_cast<uint4>(bits));
    }
  }

  const Params& p_;
  const GemmParams& gemm_;
  std::uint32_t buffer_;
  int warp_;
  std::uint32_t words_[kN / 4] = {};
  ScatteredRow next_;  // Of the tile in the mainloop. Lanes i and i + 16 have the warp's row i.
  int target_ = -1;    // The same, of the tile in `words_`.
  int col_ = kNothing;
};

}  // namespace kernelmark::detail
