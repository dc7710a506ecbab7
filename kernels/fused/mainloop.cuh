// What both fused GEMM kernels multiply in one go: a stage of W in shared memory, and a chunk of x in registers.
#pragma once

#include "kernels/fused/gemm_config.h"
#include "kernels/gemm/sm80_gemm_decode.cuh"

namespace kernelmark::detail {

struct FusedOperands {
  const void* x;
  const void* norm_weight;
  const void* w;
  const void* bias;
  std::uint32_t m;
  std::uint32_t k;
  std::uint32_t x_stride;
  std::uint32_t w_stride;
  float eps;
  float inverse_k;
  bool weights_first;  ///< They may load before the wait.
};

/// A lane's vectors of one chunk of a row of x.
template <class T, FusedTile kTile>
struct ChunkVectors {
  uint4 steps[FusedTile::kSteps];

  /// The lane's row of x, among the block's tokens. Tokens past the end repeat the last one.
  static __device__ const T* row_of_x(const FusedOperands& p, unsigned first_token) {
    return row_of(static_cast<const T*>(p.x), min(first_token + threadIdx.x / (4 * kTile.fold), p.m - 1), p.x_stride);
  }

  /// Zeros from `end` on.
  __device__ void load(const T* row, unsigned chunk, unsigned end) {
    constexpr int kSize = VectorAccess<T>::kSize;
    const unsigned k = chunk + kTile.vector(threadIdx.x, 0) * kSize;
#pragma unroll
    for (int step = 0; step < FusedTile::kSteps; ++step)
      steps[step] = load_vector<true, false>(row + k, kTile.vector(0, step) * kSize, end - k);
  }
};

/// One MMA's rows of W over one chunk, row after row. A warp copies it in whole lines, and reads it as fragments.
template <class T, FusedTile kTile>
class WeightStage {
  static constexpr int kRowVectors = kTile.chunk() / VectorAccess<T>::kSize;

 public:
  /// In lane i, the row of W that is row i of a tile.
  template <class Epilogue>
  static __device__ unsigned row_of_lane(const Epilogue& epilogue, unsigned tile) {
    return epilogue.row_of_w(tile * (kTile.rows() / 2) + threadIdx.x % kTile.rows() / 2, threadIdx.x % 2);
  }

  /// The tile's rows from `first_row` on, where `rows` is each lane's row_of_lane(). From p.k on there are zeros.
  static __device__ void fetch(std::uint32_t stage, const FusedOperands& p, unsigned rows, unsigned first_row,
                               unsigned chunk) {
    const unsigned own_row = kRowVectors < kWarpSize ? threadIdx.x / kRowVectors : 0;
    const unsigned own_vector = kRowVectors < kWarpSize ? threadIdx.x % kRowVectors : threadIdx.x;
    const unsigned own_k = chunk + own_vector * VectorAccess<T>::kSize;
    const std::uint32_t to = ptx::pinned(stage + offset(own_row, own_vector));
#pragma unroll
    for (int vector = 0; vector < FusedTile::kStageBytes / kVectorBytes; vector += kWarpSize) {
      const unsigned row = __shfl_sync(kWholeWarp, rows, first_row + own_row + vector / kRowVectors);
      const int k = vector % kRowVectors * VectorAccess<T>::kSize;
      ptx::cp_async_evict_first(to + vector * kVectorBytes,
                                row_of(static_cast<const T*>(p.w) + own_k, row, p.w_stride) + k, own_k + k < p.k);
    }
  }

  /// Reads a stage whose copies this lane has waited for. Afterwards it may be fetched anew.
  __device__ explicit WeightStage(std::uint32_t stage) {
    __syncwarp();
#pragma unroll
    for (int step = 0; step < FusedTile::kSteps; ++step) {
      const std::uint32_t own = stage + offset(threadIdx.x / (4 * kTile.fold), kTile.vector(threadIdx.x, step));
      upper_[step] = read(own);
      lower_[step] = read(own + FusedTile::kStageBytes / 2);
    }
    __syncwarp();
  }

  /// d += w x^T
  __device__ void multiply(float (&d)[4], const ChunkVectors<T, kTile>& x) const {
#pragma unroll
    for (int step = 0; step < FusedTile::kSteps; ++step) {
      const uint4& upper = upper_[step];
      const uint4& lower = lower_[step];
      ptx::mma<T>(d, {upper.x, lower.x, upper.y, lower.y}, x.steps[step].x, x.steps[step].y);
      ptx::mma<T>(d, {upper.z, lower.z, upper.w, lower.w}, x.steps[step].z, x.steps[step].w);
    }
  }

 private:
  static __device__ uint4 read(std::uint32_t address) {
    Floats<4> bits;
    ptx::load_shared_x4(bits.values, address);
    return bit_cast<uint4>(bits);
  }

  /// Without a fold, eight lanes read every other vector of two rows, so odd rows are swizzled.
  static __device__ unsigned offset(unsigned row, unsigned vector) {
    return (row * kRowVectors + (kTile.fold == 1 ? vector ^ row % 2 : vector)) * kVectorBytes;
  }

  uint4 upper_[FusedTile::kSteps];
  uint4 lower_[FusedTile::kSteps];
};

/// Adds up the pairs of partial sums of warps or blocks that shared K, in a fixed order. `stride` counts floats.
__device__ __forceinline__ float2 sum_pairs(const float* pairs, unsigned stride, unsigned count) {
  constexpr unsigned kAtOnce = 4;
  float2 sum{};
#pragma unroll 1
  for (unsigned first = 0; first < count; first += kAtOnce) {
#pragma unroll
    for (unsigned i = first; i < first + kAtOnce; ++i) {
      const float2 more = i < count ? *reinterpret_cast<const float2*>(pairs + i * stride) : float2{};
      sum = {sum.x + more.x, sum.y + more.y};
    }
  }
  return sum;
}

/// What a thread holds through the mainloop for one pair of outputs, so that the epilogue waits for no load.
template <class T, class Epilogue>
class PairOutput {
 public:
  /// Reads only what is constant, or is read again by load().
  __device__ void guess(const FusedOperands& p, const Epilogue& epilogue, unsigned token, unsigned pair) {
    epilogue.guess(loaded_, token, pair);
    if (p.bias == nullptr) return;
    const auto* bias = static_cast<const std::uint16_t*>(p.bias);
    biases_ = bias[epilogue.row_of_w(pair, 0)] | std::uint32_t{bias[epilogue.row_of_w(pair, 1)]} << 16;
  }

  /// After guess() and the wait.
  __device__ void load(const Epilogue& epilogue, unsigned token, unsigned pair) { epilogue.load(loaded_, token, pair); }

  __device__ void store(const Epilogue& epilogue, unsigned token, unsigned pair, float2 sums) {
    float biases[2];
    Word<T>::unpack(biases_, biases);
    epilogue.store(loaded_, token, pair, {sums.x + biases[0], sums.y + biases[1]});
  }

 private:
  typename Epilogue::template Loaded<T> loaded_{};
  std::uint32_t biases_ = 0;  // Both, packed.
};

}  // namespace kernelmark::detail
