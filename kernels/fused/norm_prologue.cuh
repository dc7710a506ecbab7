// The fused GEMM's prologue: every block copies x to shared memory, and normalises it there.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/fused/gemm_params.cuh"

namespace kernelmark::detail {

template <class T>
class NormPrologue {
  using Tile = FusedGemmTile;
  using Access = VectorAccess<T>;

 public:
  __device__ NormPrologue(const FusedGemmParams& p, uint4* x, uint4* weights)
      : p_(p),
        lanes_(1 << p.token_lanes_log2),
        token_(threadIdx.x >> p.token_lanes_log2),
        first_(threadIdx.y * lanes_ + (threadIdx.x & (lanes_ - 1))),
        width_(static_cast<int>(p.args.k) / Access::kSize),
        x_(x + token_ * Tile::x_pitch(p.chunks)),
        weights_(weights) {}

  __device__ void fetch_weights() const {
    if (p_.args.norm_weight == nullptr) return;
    for (int i = threadIdx.y * kWarpSize + threadIdx.x; i < width_; i += blockDim.y * kWarpSize)
      ptx::cp_async(ptx::shared_address(weights_ + i), static_cast<const uint4*>(p_.args.norm_weight) + i, true);
  }

  /// The last chunk is filled up with zeros.
  __device__ void fetch_x() const {
    const auto* row = reinterpret_cast<const uint4*>(static_cast<const T*>(p_.args.x) + token_ * p_.args.x_stride);
    for_own(p_.chunks * Tile::kChunkVectors,
            [&](int i) { ptx::cp_async(ptx::shared_address(x_ + i), row + i, i < width_); });
  }

  /// Once this thread's copies have landed. Afterwards any thread may read any of x, and overwrite the weights.
  __device__ void finish() const {
    if (p_.args.norm_weight != nullptr) normalize();
    __syncthreads();
  }

 private:
  template <class Visit>
  __device__ void for_own(int end, const Visit& visit) const {
    if (token_ >= p_.args.m) return;
#pragma unroll 1
    for (int i = first_; i < end; i += blockDim.y * lanes_) visit(i);
  }

  __device__ void normalize() const {
    __shared__ Floats<Tile::kMaxWarps> of_warps[Tile::kMaxTokens];
    float squares = 0;
    for_own(width_, [&](int i) {
#pragma unroll
      for (const auto values = Access::unpack(x_[i]); const float value : values.values) squares += value * value;
    });
#pragma unroll
    for (int step = 1; step < kWarpSize; step *= 2) {
      if (step < lanes_) squares += __shfl_xor_sync(kWholeWarp, squares, step);
    }
    if ((threadIdx.x & (lanes_ - 1)) == 0) of_warps[token_][threadIdx.y] = squares;
    __syncthreads();

    auto all = of_warps[token_];
#pragma unroll
    for (int warp = Tile::kMinWarps; warp < Tile::kMaxWarps; ++warp) all[warp] = warp < blockDim.y ? all[warp] : 0;
    const float mean = __fdividef(merge_tree<Tile::kMaxWarps>(all.values), width_ * Access::kSize);
    const float scale = rsqrtf(mean + p_.args.eps);
    for_own(width_, [&](int i) {
      auto values = Access::unpack(x_[i]);
      const auto weights = Access::unpack(weights_[i]);
#pragma unroll
      for (int j = 0; j < Access::kSize; ++j) values[j] = values[j] * scale * weights[j];
      x_[i] = Access::pack(values);
    });
  }

  const FusedGemmParams& p_;
  int lanes_;
  int token_;
  int first_;
  int width_;
  uint4* x_;
  uint4* weights_;
};

}  // namespace kernelmark::detail
