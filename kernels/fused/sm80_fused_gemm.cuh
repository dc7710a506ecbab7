// Weight-streaming persistent GEMM for up to 8 tokens, with RMSNorm in its prologue, and the bias, a gated activation
// and the residual add in its epilogue.
//
// Grid: at most a block for each SM. Tiles of 8 rows are dealt out round-robin. With an activation, a tile's rows are
// those of the gate and of up by turns.
// Warps: all alike, lanes x warps. They take the chunks of the block's tiles round-robin, across the ends of tiles.
// Shared memory: a three-stage cp.async pipeline for each warp; all of x; and each warp's partial sums, where at first
// the norm's weights lie.
//
// A block takes at most half an SM. Under PDL the next GEMM's block thus starts beside it, and fills its own pipelines
// with weights just when this one waits for x and leaves DRAM idle.
#pragma once

#include "kernels/fused/norm_prologue.cuh"
#include "kernels/gemm/epilogue/strided_sum.cuh"

namespace kernelmark::detail {

/// Where a row of a tile lies in w, and which column of y it is for.
struct TileRow {
  int col;
  int row;

  __device__ TileRow(const FusedGemmParams& p, int tile, int own)
      : col((tile * FusedGemmTile::kRows + own) >> int{p.gated}),
        row(p.gated && own % 2 == 1 ? col + static_cast<int>(p.args.n) : col) {}
};

/// A warp's chunks of w, on their way through shared memory.
template <class T>
class WeightStream {
  using Tile = FusedGemmTile;

 public:
  using Stage = uint4[Tile::kRows][Tile::kChunkVectors];

  __device__ WeightStream(const FusedGemmParams& p, Stage* stages) : p_(p), stages_(stages) {}

  __device__ void fill() {
#pragma unroll 1
    for (int stage = 0; stage < Tile::kStages; ++stage) fetch(stages_[stage]);
  }

  /// d[token, row] += the next chunk times `x`, which is that chunk of this lane's token. An MMA does not care which k
  /// lies where as long as both operands agree, so each lane's vectors are used as they are.
  __device__ void multiply(float (&d)[4], const uint4* x, bool has_token) {
    const unsigned row = threadIdx.x / 4;
    ptx::cp_async_wait<Tile::kStages - 1>();
    __syncwarp();
#pragma unroll
    for (int first = 0; first < Tile::kChunkVectors; first += 4) {
      const unsigned vector = first + threadIdx.x % 4;
      const uint4 w = stages_[stage_][row][swizzled(row, vector)];
      const uint4 a = has_token ? x[vector] : uint4{};
      ptx::mma<T>(d, {a.x, 0, a.y, 0}, w.x, w.y);
      ptx::mma<T>(d, {a.z, 0, a.w, 0}, w.z, w.w);
    }
    __syncwarp();
    fetch(stages_[stage_]);
    stage_ = stage_ + 1 < Tile::kStages ? stage_ + 1 : 0;
  }

 private:
  /// Neighbouring rows are read together, and so lie in different banks.
  static __device__ unsigned swizzled(unsigned row, unsigned vector) { return vector ^ (row % 2 * 4); }

  /// What lies outside the matrix is zeros.
  __device__ void fetch(Stage& stage) {
#pragma unroll 1
    for (; chunk_ >= p_.chunks; chunk_ -= p_.chunks) tile_ += gridDim.x;
    if (tile_ < p_.tiles) {
      const unsigned vector = threadIdx.x % Tile::kChunkVectors;
      const unsigned own = threadIdx.x / Tile::kChunkVectors;
      const int k = (chunk_ * Tile::kChunkVectors + vector) * VectorAccess<T>::kSize;
      const TileRow first(p_, tile_, own);
      const int hop = p_.gated ? 1 : 2;
      const int cols_left = k < static_cast<int>(p_.args.k) ? static_cast<int>(p_.args.n) - first.col : 0;
      const T* source = static_cast<const T*>(p_.args.w) + first.row * p_.args.w_stride + k;
#pragma unroll
      for (int i = 0; i < Tile::kRows / 2; ++i, source += hop * p_.args.w_stride) {
#ifdef LAB_EVICT
        ptx::cp_async_evict_first(ptx::pinned(ptx::shared_address(&stage[2 * i + own][swizzled(own, vector)])), source,
                                  i * hop < cols_left);
#else
        ptx::cp_async(ptx::shared_address(&stage[2 * i + own][swizzled(own, vector)]), source, i * hop < cols_left);
#endif
      }
    }
    ptx::cp_async_commit();
    chunk_ += blockDim.y;
  }

  const FusedGemmParams& p_;
  Stage* stages_;
  int stage_ = 0;
  int tile_ = blockIdx.x;
  int chunk_ = threadIdx.y;
};

/// The block's chunks that follow those in its pipelines. A thread takes one row of one tile.
template <class T>
__device__ void prefetch_later_chunks(const FusedGemmParams& p, int thread) {
  using Tile = FusedGemmTile;
  constexpr int kChunkCols = Tile::kChunkVectors * VectorAccess<T>::kSize;
  const int nth = thread / Tile::kRows;
  const TileRow own(p, blockIdx.x + nth * gridDim.x, thread % Tile::kRows);
  const int first_chunk = blockDim.y * Tile::kStages - nth * p.chunks;
  const int first = max(first_chunk, 0) * kChunkCols;
  const int end = min((first_chunk + p.prefetched_chunks) * kChunkCols, static_cast<int>(p.args.k));
  if (own.col < p.args.n && first < end)
    ptx::bulk_prefetch_to_l2(static_cast<const T*>(p.args.w) + own.row * p.args.w_stride + first,
                             (end - first) * sizeof(T));
}

/// One thread's sum of a round, which are laid out [tile][token][row]. Its loads hide under the mainloop.
template <class T>
class FusedEpilogue {
 public:
  __device__ FusedEpilogue(const FusedGemmParams& p, int tile, int token, int row, bool is_in_round) : p_(p) {
    const FusedGemmArgs& a = p.args;
    const TileRow own(p, tile, row);
    if (!is_in_round || own.col >= a.n) return;
    if (a.bias != nullptr) bias_ = static_cast<const T*>(a.bias)[own.row];
    if (own.row != own.col) return;
    if (a.residual != nullptr) residual_ = static_cast<const T*>(a.residual)[token * a.residual_stride + own.col];
    y_ = static_cast<T*>(a.y) + token * a.y_stride + own.col;
  }

  /// By whole warps.
  __device__ void store(float sum) const {
    sum += static_cast<float>(bias_);
    if (p_.gated) sum = p_.activation(sum, __shfl_xor_sync(kWholeWarp, sum, 1));
    if (y_ != nullptr) *y_ = static_cast<T>(sum + static_cast<float>(residual_));
  }

 private:
  const FusedGemmParams& p_;
  T bias_{};
  T residual_{};
  T* y_ = nullptr;
};

template <class T>
__global__ void __launch_bounds__((FusedGemmTile::kMaxWarps * kWarpSize), 2)
    gemm_fused(const __grid_constant__ FusedGemmParams p) {
  using Tile = FusedGemmTile;
  using Stage = typename WeightStream<T>::Stage;
  const LaunchOptions& options = p.args.options;
  const auto m = static_cast<unsigned>(p.args.m);
  const unsigned warps = blockDim.y;
  const unsigned thread = threadIdx.y * kWarpSize + threadIdx.x;
  extern __shared__ __align__(128) char bytes[];
  auto* const stages = reinterpret_cast<Stage*>(bytes);
  auto* const x = reinterpret_cast<uint4*>(stages + warps * Tile::kStages);
  uint4* const after_x = x + m * Tile::x_pitch(p.chunks);
  auto* const sums = reinterpret_cast<float*>(after_x);

  // Prologue.
  const NormPrologue<T> prologue(p, x, after_x);
  WeightStream<T> weights(p, stages + threadIdx.y * Tile::kStages);
  const bool weights_first = options.pdl && options.constant_weights;
  if (options.pdl && !(p.lab & 1)) ptx::launch_dependents();
  if (weights_first) {
    prologue.fetch_weights();
    weights.fill();
    prefetch_later_chunks<T>(p, thread);
  }
  const unsigned sum_token = thread / Tile::kRows % m;
  const unsigned sum_tile = thread / Tile::kRows / m;
  if (options.pdl) ptx::griddepcontrol_wait();
  if (options.pdl && (p.lab & 1)) ptx::launch_dependents();
  prologue.fetch_x();
  if (!weights_first) prologue.fetch_weights();
  ptx::cp_async_commit();
  if (!weights_first) weights.fill();
  const auto epilogue_from = [&](int tile) {
    return FusedEpilogue<T>(p, tile + sum_tile * gridDim.x, sum_token, thread % Tile::kRows,
                            sum_tile < p.tiles_per_round);
  };

  const unsigned token = threadIdx.x / 4;
  const uint4* const own_x = x + token * Tile::x_pitch(p.chunks);
  int chunk = threadIdx.y;
  for (int tile = blockIdx.x; tile < p.tiles;) {
    const FusedEpilogue<T> epilogue = epilogue_from(tile);
    if (tile == blockIdx.x) {
      weights_first ? ptx::cp_async_wait<0>() : ptx::cp_async_wait<Tile::kStages>();
      prologue.finish();
    }

    // Mainloop: one round of tiles.
    const bool is_first_round = tile == blockIdx.x;
    float* own_sums = sums + threadIdx.y * Tile::kRoundSums + 2 * threadIdx.x;
    if (!is_first_round) __syncthreads();
#pragma unroll 1
    for (int i = 0; i < p.tiles_per_round && tile < p.tiles; ++i, tile += gridDim.x, own_sums += m * Tile::kRows) {
      float d[4] = {};
#pragma unroll 1
      for (; chunk < p.chunks; chunk += warps) weights.multiply(d, own_x + chunk * Tile::kChunkVectors, token < m);
      chunk -= p.chunks;
      if (token < m) *reinterpret_cast<float2*>(own_sums) = {d[0], d[1]};
    }

    // Epilogue: sum over the warps.
    __syncthreads();
    if (thread < Tile::kRoundSums) epilogue.store(strided_sum<Tile::kMaxWarps>(sums + thread, Tile::kRoundSums, warps));
  }
}

}  // namespace kernelmark::detail
