// The multistage mainloop of the W4A16 GEMMs on mma.sync.
//
// Warps: lanes x warps along n x warps along k. Each takes one k-block of its rows a step.
// Shared memory: a cp.async pipeline of weights for each warp, so that none waits for another; then two chunks of x,
// each for several steps of all warps.
//
// The operands are swapped, so that weights fill the 16 rows of each MMA and tokens its 8 columns. In GPTQ and AWQ the
// MMAs take the codes less their zeros, and the scales multiply a group's sums in fp32: that is exact. Only where
// groups are short and tokens many does it take fewer instructions to scale the weights.
#pragma once

#include "kernels/common/edges.cuh"
#include "kernels/common/ptx_mma.cuh"
#include "kernels/gemm/tile_scheduler.cuh"
#include "kernels/w4a16/config.h"
#include "kernels/w4a16/dequantize.cuh"

namespace kernelmark::detail {

template <int kRowTiles>
struct W4WarpWork {
  const char* w;
  unsigned row_tiles[kRowTiles];  ///< The warp's. Those past the end repeat the last one.
  KRange k;                       ///< The rest is the block's.
  int tokens;
  int x_row;  ///< Of the first token; or where rows are gathered, of the one with this lane's number.
};

template <class Kind, int kTokens, int kRowTiles, bool kGathers = false>
class W4MmaMainloop {
  using T = typename Kind::T;
  using Layout = PackedLayout;
  static constexpr int kTokenTiles = kTokens / 8;
  static constexpr int kCodeBytes = kRowTiles * Layout::kTileBytes;
  static constexpr int kStageBytes = W4Tile{false, kTokens, kRowTiles}.warp_stage_bytes(Kind::kMostScaleBytes);
  static constexpr int kBlockBytes = Layout::kBlockK * sizeof(T);  // Of a row of x.
  static constexpr bool kScalesWeights = Kind::kFp4 || kTokens / 2 >= 4 * Kind::kGroupSteps;

 public:
  using Sums = float[kRowTiles][kTokenTiles][4];

  __device__ W4MmaMainloop(const W4Params& p, char* shared, const W4WarpWork<kRowTiles>& work)
      : p_(p), shared_(shared), k_(work.k), tokens_(work.tokens), x_row_(work.x_row) {
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) {
      const std::int64_t tile = p.layout.tile_index(min(work.row_tiles[i], p.layout.panels * Layout::kPanelTiles - 1),
                                                    k_.first + threadIdx.z);
      codes_[i] = work.w + tile * Layout::kTileBytes + threadIdx.x * kVectorBytes;
      scales_[i] = work.w + p.layout.scales_offset + tile * scale_bytes() + threadIdx.x * 8;
    }
  }

  /// Into the L2, those of the first steps: before a dependent launch may touch x.
  __device__ void prefetch_weights() const {
#pragma unroll 1
    for (int k_block = 0; k_block + threadIdx.z < min(k_.count, p_.stages * blockDim.z); k_block += blockDim.z) {
#pragma unroll
      for (int i = 0; i < kRowTiles; ++i) {
        ptx::prefetch_to_l2(codes_[i] + k_block * Layout::kPanelTiles * Layout::kTileBytes +
                            threadIdx.x * kVectorBytes);
        if (threadIdx.x * 8 < scale_bytes())
          ptx::prefetch_to_l2(scales_[i] + k_block * Layout::kPanelTiles * scale_bytes());
      }
    }
  }

  /// Adds to `d`. `meanwhile()` runs while the first weights are in flight.
  template <class Meanwhile>
  __device__ void multiply(Sums& d, const Meanwhile& meanwhile) {
    const std::uint32_t first_stage = ptx::pinned(static_cast<std::uint32_t>(warp() * p_.stages * kStageBytes));
    const int left = k_.count - threadIdx.z;  // Of this warp's k-blocks.
#pragma unroll 1
    for (int i = 0; i < p_.stages; ++i) {
      if (static_cast<int>(i * blockDim.z) < left) fetch_weights(first_stage + i * kStageBytes);
      if (i == 0) fetch_x(0);
      ptx::cp_async_commit();
    }
    meanwhile();

    const int chunk_blocks = 1 << p_.chunk_log2;
    const int ahead = p_.stages * blockDim.z;
    const std::uint32_t last_stage = ptx::pinned(first_stage + (p_.stages - 1) * kStageBytes);
    std::uint32_t stage = first_stage;
    std::uint32_t x[kTokenTiles];
#pragma unroll 1
    for (int k_block = 0; k_block < k_.count; k_block += blockDim.z) {
      p_.stages == 2 ? ptx::cp_async_wait<1>() : p_.stages == 3 ? ptx::cp_async_wait<2>() : ptx::cp_async_wait<3>();
      __syncwarp();
      if ((k_block & (chunk_blocks - 1)) == 0) {
        // The barrier says both that this chunk of x has arrived and that the one before has been read.
        __syncthreads();
        if (k_block + chunk_blocks < k_.count) fetch_x(k_block + chunk_blocks);
#pragma unroll
        for (int j = 0; j < kTokenTiles; ++j) {
          x[j] = chunk_at(k_block) + min(8 * j + static_cast<int>(threadIdx.x % 8), tokens_ - 1) * x_pitch() +
                 threadIdx.z * kBlockBytes + threadIdx.x / 8 * kVectorBytes;
        }
      }
      if (k_block < left) multiply_stage(d, shared_ + stage, x);
      __syncwarp();
      if (k_block + ahead < left) fetch_weights(stage);
      ptx::cp_async_commit();
      stage = stage < last_stage ? stage + kStageBytes : first_stage;
#pragma unroll
      for (int j = 0; j < kTokenTiles; ++j) x[j] += blockDim.z * kBlockBytes;
    }
  }

  static __device__ int warp() { return threadIdx.z * blockDim.y + threadIdx.y; }

 private:
  [[nodiscard]] __device__ int scale_bytes() const { return Kind::scale_bytes(p_.layout); }

  /// Rows are padded against bank conflicts.
  [[nodiscard]] __device__ int x_pitch() const { return (kBlockBytes << p_.chunk_log2) + kVectorBytes; }

  [[nodiscard]] __device__ std::uint32_t chunk_at(int k_block) const {
    return ptx::shared_address(shared_) + p_.stages * p_.stage_bytes + (k_block >> p_.chunk_log2 & 1) * p_.x_bytes;
  }

  /// Of this warp's next step.
  __device__ void fetch_weights(std::uint32_t stage) {
    const std::uint32_t target = ptx::shared_address(shared_) + stage;
#pragma unroll
    for (int i = 0; i < kRowTiles; ++i) {
#pragma unroll
      for (int bytes = 0; bytes < Layout::kTileBytes; bytes += kWarpSize * kVectorBytes)
        ptx::cp_async(target + i * Layout::kTileBytes + threadIdx.x * kVectorBytes + bytes, codes_[i] + bytes, true);
      ptx::cp_async_8_if(threadIdx.x * 8 < scale_bytes(),
                         target + kCodeBytes + i * Kind::kMostScaleBytes + threadIdx.x * 8, scales_[i]);
      codes_[i] = row_of(codes_[i], blockDim.z, Layout::kPanelTiles * Layout::kTileBytes);
      scales_[i] = row_of(scales_[i], blockDim.z, Layout::kPanelTiles * scale_bytes());
    }
  }

  /// The chunk from `k_block` on. A warp keeps to the same two k-blocks while it goes down the tokens, so that a copy
  /// costs few instructions. Past k, x is zeros.
  __device__ void fetch_x(int k_block) const {
    const int pairs_log2 = p_.chunk_log2 - 1;
    const int warps = blockDim.y * blockDim.z;
    const int row_step = max(warps >> pairs_log2, 1);
    const int first_row = warp() >> pairs_log2;
    const int blocks = first_row < row_step ? min(k_.count - k_block, 1 << p_.chunk_log2) : 0;
#pragma unroll 1
    for (int block = 2 * (warp() - (first_row << pairs_log2)); block < blocks; block += 2 * warps) {
      const int col = (k_.first + k_block + block) * Layout::kBlockK + threadIdx.x * 8;
      const T* const x = static_cast<const T*>(p_.gemm.x) + (col < p_.gemm.k ? col : 0);
      const std::uint32_t target = chunk_at(k_block) + block * kBlockBytes + threadIdx.x * kVectorBytes;
#pragma unroll 1
      for (int row = first_row; row < tokens_; row += row_step) {
        ptx::cp_async(target + row * x_pitch(),
                      row_of(x, kGathers ? __shfl_sync(kWholeWarp, x_row_, row) : x_row_ + row, p_.gemm.x_stride),
                      col < p_.gemm.k);
      }
    }
  }

  __device__ void multiply_stage(Sums& d, const char* stage, const std::uint32_t (&x_at)[kTokenTiles]) {
    uint4 codes[kRowTiles][2];
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i)
      codes[i / 2][i % 2] = reinterpret_cast<const uint4*>(stage)[i * kWarpSize + threadIdx.x];

    Dequantizer<Kind> tiles[kRowTiles];
#pragma unroll
    for (int first = 0; first < Layout::kBlockK / 16; first += Kind::kGroupSteps) {
#pragma unroll
      for (int i = 0; i < kRowTiles; ++i)
        tiles[i].load_group(stage + kCodeBytes + i * Kind::kMostScaleBytes, p_.layout, first);
      Sums unscaled = {};
      Sums& sums = kScalesWeights ? d : unscaled;
#pragma unroll
      for (int step = first; step < first + Kind::kGroupSteps; step += 2) {
        uint4 w[kRowTiles][2];
#pragma unroll
        for (int i = 0; i < 2 * kRowTiles; ++i) {
          const std::uint32_t word = (&codes[i / 2][step / 4].x)[step % 4 + i % 2];
          w[i / 2][i % 2] = kScalesWeights ? tiles[i / 2].scaled(word) : tiles[i / 2].unscaled(word);
        }
#pragma unroll
        for (int j = 0; j < kTokenTiles; ++j) {
          const uint4 x = ptx::ldmatrix(x_at[j] + step * 16 * sizeof(T));
#pragma unroll
          for (int i = 0; i < kRowTiles; ++i) {
            ptx::mma<T>(sums[i][j], w[i][0], x.x, x.y);
            ptx::mma<T>(sums[i][j], w[i][1], x.z, x.w);
          }
        }
      }
#pragma unroll
      for (int i = 0; !kScalesWeights && i < kRowTiles; ++i) {
        const float2 scale = tiles[i].scales();
#pragma unroll
        for (int j = 0; j < 4 * kTokenTiles; ++j)
          d[i][j / 4][j % 4] += unscaled[i][j / 4][j % 4] * (j % 4 < 2 ? scale.x : scale.y);
      }
    }
  }

  const W4Params& p_;
  char* shared_;
  KRange k_;
  int tokens_;
  int x_row_;
  const char* codes_[kRowTiles];  // This lane's next.
  const char* scales_[kRowTiles];
};

}  // namespace kernelmark::detail
