// W4A16 GEMM on mma.sync. It is made for up to 16 tokens, where the time is that of reading the weights, and serves any
// more on cards without wgmma.
//
// Grid: (tiles of tokens x tiles of w's rows) x split-K. The blocks of a split are a cluster.
// Shared memory: the mainloop's; then the sums of all warps and blocks that share an output.
#pragma once

#include "kernels/common/divisor.h"
#include "kernels/common/ptx_cluster.cuh"
#include "kernels/w4a16/sm80_w4a16_mainloop.cuh"
#include "kernels/w4a16/transposed_store.cuh"

namespace kernelmark::detail {

struct W4MmaParams {
  W4Params w4;
  Divisor m_tiles;
  Divisor split;
  int k_blocks;  ///< Of each K range but the last.
};

/// A block's tile of y, and its epilogue.
template <class Kind, int kTokens, int kRowTiles>
class W4MmaTile {
  using Mainloop = W4MmaMainloop<Kind, kTokens, kRowTiles>;
  using Store = TransposedStore<Kind>;
  static constexpr int kTokenTiles = kTokens / 8;

 public:
  __device__ explicit W4MmaTile(const W4MmaParams& p) : p_(p) {
    const auto [n_tile, m_tile] = p.m_tiles.divide(blockIdx.x);
    first_token_ = m_tile * kTokens;
    first_tile_ = n_tile * blockDim.y * kRowTiles;
  }

  [[nodiscard]] __device__ W4WarpWork<kRowTiles> work() const {
    const int first = blockIdx.y * p_.k_blocks;
    W4WarpWork<kRowTiles> work{.w = p_.w4.matrix(0),
                               .row_tiles = {},
                               .k = {first, min(p_.k_blocks, p_.w4.layout.k_blocks - first)},
                               .tokens = min(p_.w4.gemm.m - first_token_, kTokens),
                               .x_row = first_token_};
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) work.row_tiles[i] = first_tile_ + threadIdx.y * kRowTiles + i;
    return work;
  }

  __device__ void prefetch_row_terms() const {
    if (Mainloop::warp() == 0) RowTerms<Kind>::prefetch(p_.w4, (first_tile_ + threadIdx.x) * PackedLayout::kTileRows);
  }

  /// For a warp that has all of K.
  __device__ void store(const typename Mainloop::Sums& d) const {
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) {
      const Store store(p_.w4, (first_tile_ + threadIdx.y * kRowTiles + i) * PackedLayout::kTileRows);
#pragma unroll
      for (int j = 0; j < kTokenTiles; ++j) store(first_token_ + 8 * j, d[i][j]);
    }
  }

  /// A reduce-scatter: the fragments are dealt out to the cluster's blocks, and by those to their warps.
  __device__ void sum_and_store(const typename Mainloop::Sums& d, char* buffer, std::uint64_t& all_arrived) const {
    const int split = p_.split.value();
    const int ways = split * blockDim.z;
    auto* const sums = reinterpret_cast<float4*>(buffer) + threadIdx.x;  // [fragment][way][lane]
#pragma unroll
    for (int i = 0; i < kRowTiles * kTokenTiles; ++i) {
      const auto [place, owner] = p_.split.divide(threadIdx.y * kRowTiles * kTokenTiles + i);
      float4* const slot = sums + (place * ways + blockIdx.y * blockDim.z + threadIdx.z) * kWarpSize;
      const auto four = bit_cast<float4>(d[i / kTokenTiles][i % kTokenTiles]);
      split > 1 ? ptx::st_async(slot, four, &all_arrived, owner) : void(*slot = four);
    }

    const int owned = p_.split.quotient(blockDim.y * kRowTiles * kTokenTiles + split - 1 - blockIdx.y);
    if (split > 1) {
      const std::uint32_t barrier = ptx::shared_address(&all_arrived);
      if (Mainloop::warp() == 0 && threadIdx.x == 0)
        ptx::mbarrier_arrive_expect_tx(barrier, owned * ways * kWarpSize * sizeof(float4));
      ptx::mbarrier_wait_cluster(barrier, 0);
    } else {
      __syncthreads();
    }
    for (int place = Mainloop::warp(); place < owned; place += blockDim.y * blockDim.z) {
      const int fragment = place * split + blockIdx.y;
      const Store store(p_.w4, (first_tile_ + fragment / kTokenTiles) * PackedLayout::kTileRows);
      Floats<4> sum{};
#pragma unroll 4
      for (int way = 0; way < ways; ++way) sum += bit_cast<Floats<4>>(float4(sums[(place * ways + way) * kWarpSize]));
      store(first_token_ + fragment % kTokenTiles * 8, sum.values);
    }
  }

 private:
  const W4MmaParams& p_;
  int first_token_;
  unsigned first_tile_;
};

template <class Kind, int kTokens, int kRowTiles>
__global__ void __launch_bounds__((W4Tile{false, kTokens, kRowTiles}.most_warps() * kWarpSize), 1)
    gemm_w4a16_mma(const __grid_constant__ W4MmaParams p) {
  using Mainloop = W4MmaMainloop<Kind, kTokens, kRowTiles>;
  extern __shared__ __align__(128) char stages[];
  __shared__ std::uint64_t all_arrived;
  const W4MmaTile<Kind, kTokens, kRowTiles> tile(p);
  Mainloop mainloop(p.w4, stages, tile.work());
  const bool splits = p.split.value() > 1;
  if (p.w4.gemm.constant_weights) mainloop.prefetch_weights();
  ptx::wait_and_launch_dependents_if(p.w4.gemm.pdl);

  typename Mainloop::Sums d = {};
  mainloop.multiply(d, [&] {
    tile.prefetch_row_terms();
    if (!splits) return;
    if (Mainloop::warp() == 0 && threadIdx.x == 0) ptx::init_dsmem_barrier(ptx::shared_address(&all_arrived));
    __syncwarp();
    ptx::cluster_arrive_relaxed();
  });
  if (splits) ptx::cluster_wait();
  splits || blockDim.z > 1 ? tile.sum_and_store(d, stages + p.w4.pipeline_bytes, all_arrived) : tile.store(d);
}

}  // namespace kernelmark::detail
